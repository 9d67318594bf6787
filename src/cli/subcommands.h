/* All the subcommands, and their help. */
#pragma once

#include "cli/cli.h"

extern const Subcommand run_subcommand;
extern const Subcommand monitor_subcommand;
extern const Subcommand serve_subcommand;
extern const Subcommand image_subcommand;
extern const Subcommand learn_subcommand;
extern const Subcommand doctor_subcommand;

/* In the order of the help; NULL past the last. */
const Subcommand *subcommand_at(size_t index);
/* NULL, with the nearest name as the fix, if there is none. */
const Subcommand *subcommand_find(const char *name, Error *err);

/* Parses the words after its name, and runs it or prints its help. Returns as its `run` does. */
int subcommand_run(const Subcommand *subcommand, char **argv, Error *err);
/* For one that `passes_on`: executes that program of libexec. It returns only after a failure. */
int subcommand_pass_on(const char *program, const Arguments *arguments, Error *err);
int subcommand_print_help(const Subcommand *subcommand, Error *err);

void help_add_overview(Buf *out);
int help_add(Buf *out, const Subcommand *subcommand, Error *err);
