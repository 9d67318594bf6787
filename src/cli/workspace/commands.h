/* The subcommands of this folder, and what they share. */
#pragma once

#include "cli/cli.h"
#include "sandbox/command.h"

extern const Subcommand privileged_subcommand;
extern const Subcommand create_subcommand;
extern const Subcommand exec_subcommand;
extern const Subcommand cp_subcommand;
extern const Subcommand answer_subcommand;

/* Starts the workspace if it is stopped, showing any set-up steps on stderr. */
int start_in_view(Sandbox *workspace, Error *err);
/*
 * Opens a workspace for one command, starts it in the same way, and connects. `*workdir` is as in
 * its Handle. Call it before holding signals back, since they must end a wait for the keeper.
 */
Sandbox *connect_in_view(const char *name, const Command *command, const char **workdir,
                         Error *err);
