/* The subcommands of this folder, and what they share. */
#pragma once

#include "cli/cli.h"
#include "workspace/workspace.h"

extern const Subcommand create_subcommand;
extern const Subcommand exec_subcommand;
extern const Subcommand ls_subcommand;
extern const Subcommand ps_subcommand;
extern const Subcommand logs_subcommand;
extern const Subcommand kill_subcommand;
extern const Subcommand cp_subcommand;
extern const Subcommand stop_subcommand;
extern const Subcommand reset_subcommand;
extern const Subcommand rm_subcommand;

/* Starts the workspace if it is stopped, showing any set-up steps on stderr. */
int start_in_view(Sandbox *workspace, Error *err);

/* Rows of cells, for printing in columns. Cells are made harmless for a terminal. */
typedef struct {
    size_t columns;
    Arena arena;
    Strings cells;
} Table;

/* The heads are split by spaces. */
Table table_new(const char *heads);
void table_add(Table *table, const char *format, ...) PRINTF(2, 3);
/* Also frees it. */
void table_finish(Table *table, Buf *out);
