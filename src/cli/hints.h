/* Advice for what people type out of habit, or leave out. */
#pragma once

#include "cli/cli.h"

/* What does the job of another tool's subcommand or flag here; NULL if it is none that we know. */
const char *hint_for_habit(const char *word);
/* The same for a flag that this subcommand does not have. */
const char *hint_for_flag(const Subcommand *subcommand, const char *flag);
/* Says which operand is missing after those given. Returns -1. */
int hint_missing_operand(const Subcommand *subcommand, const Strings *given, Error *err);
/* A name that no workspace has is more often a slip than a wish for a new one. */
void hint_other_workspaces(Error *err);
/* Prints a note if a host rule names localhost, which leads nowhere. */
void hint_localhost(const char *text);
