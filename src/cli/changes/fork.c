#include "cli/changes/commands.h"

static int run_fork(const Arguments *arguments, Error *err)
{
    AUTO_STORE Store *store = store_open(NULL, arguments->words.items[0], err);
    bool was_running = store && store_is_locked(store, LOCK_KEEPER);
    AUTO_STORE Store *fork = store ? review_fork(store, arguments->words.items[1], err) : NULL;
    if (!fork)
        return name_in_fix(arguments, err);
    note_if_stopped(store, was_running);
    return 0;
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
