#include "cli/changes/commands.h"

static int run_discard(const Arguments *arguments, Error *err)
{
    AUTO_TARGET Target target = {0};
    if (target_open(&target, arguments, err) < 0 ||
        review_discard(target.store, &target.paths, err) < 0)
        return name_in_fix(arguments, err);
    return 0;
}

const Subcommand discard_subcommand = {
    .name = "discard",
    .usage = "NAME [PATH...]",
    .summary = "drop those changes",
    .details = "It ends the workspace's processes. Snapshots stay.",
    .example = "hutch discard run-3fa9",
    .min_words = 1,
    .max_words = -1,
    .run = run_discard,
};
