/* Git says "Device or resource busy" of a protected config, which tells nobody what to do. */
#pragma once

#include "cli/cli.h"

/* Whether a person has just run a command whose job is to change git's configuration or hooks. */
bool git_note_is_due(const Arguments *arguments, int status);
/* Names the flag that allows it, if the policy protects a repository. */
void git_note_print(const Policy *policy);
