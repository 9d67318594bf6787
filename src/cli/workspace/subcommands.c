#include "cli/workspace/commands.h"
#include "keeper/keeper.h"

static int run_keeper(const Arguments *arguments, Error *err UNUSED)
{
    return keeper_main(arguments->words.items[0], arguments->words.items[1]);
}

static const Subcommand keeper_subcommand = {
    .name = "keeper",
    .usage = "STATE NAME",
    .min_words = 2,
    .max_words = 2,
    .run = run_keeper,
};

const Subcommand *const workspace_subcommands[] = {
    &create_subcommand, &exec_subcommand,       &cp_subcommand, &answer_subcommand,
    &keeper_subcommand, &privileged_subcommand, NULL,
};
