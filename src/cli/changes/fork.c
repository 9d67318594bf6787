#include "cli/changes/commands.h"

static int run_fork(const Arguments *arguments, Error *err)
{
    AUTO_STORE Store *store = store_open(NULL, arguments->words.items[0], err);
    AUTO_STORE Store *fork = store ? review_fork(store, arguments->words.items[1], err) : NULL;
    return fork ? 0 : name_in_fix(arguments, err);
}

const Subcommand fork_subcommand = {
    .name = "fork",
    .usage = "NAME NEW",
    .summary = "make a new workspace with the same policy and files",
    .details = "For a workdir that is copy-on-write or private. It ends the processes of NAME.",
    .example = "hutch fork chat-42 second-try",
    .min_words = 2,
    .max_words = 2,
    .run = run_fork,
};
