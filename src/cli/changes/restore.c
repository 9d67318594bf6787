#include "cli/changes/commands.h"

static int run_restore(const Arguments *arguments, Error *err)
{
    AUTO_STORE Store *store = store_open(NULL, arguments->words.items[0], err);
    if (store && review_restore(store, arguments->words.items[1], err) == 0)
        return 0;
    if (same(err->code, "no_snapshot"))
        with_fix(err, "`hutch snapshot NAME` lists them");
    return name_in_fix(arguments, err);
}

const Subcommand restore_subcommand = {
    .name = "restore",
    .usage = "NAME TAG",
    .summary = "go back to a snapshot",
    .details = "What has changed since is dropped. It ends the workspace's processes.",
    .example = "hutch restore chat-42 before-upgrade",
    .min_words = 2,
    .max_words = 2,
    .run = run_restore,
};
