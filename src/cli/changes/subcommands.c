#include "cli/changes/commands.h"

const Subcommand *const changes_subcommands[] = {
    &diff_subcommand,     &apply_subcommand,   &undo_subcommand, &discard_subcommand,
    &snapshot_subcommand, &restore_subcommand, &fork_subcommand, NULL,
};
