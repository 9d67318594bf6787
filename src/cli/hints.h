/* Advice for what people type out of habit, or leave out. */
#pragma once

#include "cli/cli.h"

/* What does the job of another tool's subcommand or flag here; NULL if it is none that we know. */
const char *hint_for_habit(const char *word);
/* Says which operand is missing after `given` of them. Returns -1. */
int hint_missing_operand(const Subcommand *subcommand, size_t given, Error *err);
/* Prints a note if a host rule names localhost, which leads nowhere. */
void hint_localhost(const char *rule);
