/* The subcommands of this folder, and what they share. */
#pragma once

#include "cli/cli.h"
#include "workspace/workspace.h"

extern const Subcommand create_subcommand;
extern const Subcommand exec_subcommand;
extern const Subcommand cp_subcommand;

/* Starts the workspace if it is stopped, showing any set-up steps on stderr. */
int start_in_view(Sandbox *workspace, Error *err);
