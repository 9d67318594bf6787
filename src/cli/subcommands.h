/* All the subcommands, and their help. */
#pragma once

#include "cli/cli.h"

extern const Subcommand run_subcommand;
extern const Subcommand monitor_subcommand;
extern const Subcommand serve_subcommand;
extern const Subcommand doctor_subcommand;

/* In the order of the help; NULL past the last. */
const Subcommand *subcommand_at(size_t index);
/* NULL, with the nearest name as the fix, if there is none. */
const Subcommand *subcommand_find(const char *name, Error *err);

void help_add_overview(Buf *out);
int help_add(Buf *out, const Subcommand *subcommand, Error *err);
