/* A command's arguments that mean something else inside than the person at the terminal thinks. */
#pragma once

#include "cli/cli.h"

/* After a failure, prints a note for each path that is not inside. */
void unseen_note(const Policy *policy, const char *const *command, bool failed);
