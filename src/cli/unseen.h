/* Why a command may have failed: it was given a path that is not inside. */
#pragma once

#include "cli/cli.h"

/* Prints a note, with the flag that shows it, for such a word of the command. */
void unseen_note(const Policy *policy, const char *const *command);
