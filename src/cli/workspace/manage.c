/* `hutch stop`, `hutch reset` and `hutch rm`. */
#include "cli/workspace/commands.h"
#include "sandbox/result.h"

/* One that fails does not keep the others from their turn. */
static int for_each(const Arguments *arguments, int (*act)(const Store *, Error *), Error *err)
{
    int status = 0;
    vec_each (name, &arguments->words) {
        AUTO_STORE Store *store = store_open(NULL, *name, err);
        if (store && act(store, err) == 0)
            continue;
        if (same(err->code, "no_workspace"))
            error_set_fix(err, "hutch ls lists them");
        print_error(err);
        status = EXIT_REFUSED;
    }
    return status;
}

static int run_stop(const Arguments *arguments, Error *err)
{
    return for_each(arguments, workspace_stop, err);
}

static int run_reset(const Arguments *arguments, Error *err)
{
    return for_each(arguments, workspace_reset, err);
}

static int run_rm(const Arguments *arguments, Error *err)
{
    store_sweep(NULL);
    return for_each(arguments, workspace_remove, err);
}

const Subcommand stop_subcommand = {
    .name = "stop",
    .usage = "NAME...",
    .summary = "end a workspace's processes, and keep its files",
    .details = "The next command starts it again, with an empty /tmp.",
    .example = "hutch stop chat-42",
    .min_words = 1,
    .max_words = -1,
    .run = run_stop,
};

const Subcommand reset_subcommand = {
    .name = "reset",
    .usage = "NAME...",
    .summary = "make a workspace as it was when new",
    .details = "It keeps its policy. A --workdir or --cache-dir of yours is not touched.",
    .example = "hutch reset chat-42",
    .min_words = 1,
    .max_words = -1,
    .run = run_reset,
};

const Subcommand rm_subcommand = {
    .name = "rm",
    .usage = "NAME...",
    .summary = "delete a workspace",
    .details = "A --workdir or --cache-dir of yours is not touched.",
    .example = "hutch rm chat-42",
    .min_words = 1,
    .max_words = -1,
    .run = run_rm,
};
