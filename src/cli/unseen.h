/* A hint for the terminal when a failed command names paths that the sandbox does not show. */
#pragma once

#include "cli/cli.h"

/* After a failure, prints a note for each path that is not inside. */
void unseen_note(const Policy *policy, const char *const *command, bool failed);
