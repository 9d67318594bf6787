#include <time.h>

#include "cli/changes/commands.h"

static int list(const Store *store, bool as_json, Error *err)
{
    AUTO_JSON json_t *snapshots = review_snapshots(store, err);
    if (!snapshots || as_json)
        return snapshots ? print_json(snapshots, err) : -1;
    AUTO_BUF Buf text = {0};
    for (size_t i = 0; i < json_array_size(snapshots); i++) {
        const json_t *snapshot = json_array_get(snapshots, i);
        time_t created = json_integer_value(json_object_get(snapshot, "created"));
        struct tm local = {0};
        char when[32];
        localtime_r(&created, &local);
        strftime(when, sizeof when, "%F %T", &local);
        buf_printf(&text, "%s  %s\n", when, json_get_text(snapshot, "tag"));
    }
    return print_text(&text, err);
}

static int act(const Arguments *arguments, Error *err)
{
    const char *tag = arguments->words.count > 1 ? arguments->words.items[1] : NULL;
    bool replace = arguments_has(arguments, "replace");
    bool delete = arguments_has(arguments, "delete");
    if (replace + delete > (tag != NULL))
        return fail(err, "usage", "--replace and --delete need a TAG, and exclude each other");
    AUTO_STORE Store *store = store_open(NULL, arguments->words.items[0], err);
    if (!store)
        return -1;
    if (!tag)
        return list(store, arguments_has(arguments, "json"), err);
    if (delete)
        return review_delete_snapshot(store, tag, err);
    bool was_running = store_is_locked(store, LOCK_KEEPER);
    if (review_snapshot(store, tag, replace, err) < 0)
        return same(err->code, "exists") ? with_fix(err, "choose another tag, or add --replace")
                                         : -1;
    note_if_stopped(store, was_running);
    return 0;
}

static int run_snapshot(const Arguments *arguments, Error *err)
{
    return act(arguments, err) < 0 ? name_in_fix(arguments, err) : 0;
}

const Subcommand snapshot_subcommand = {
    .name = "snapshot",
    .usage = "NAME [TAG]",
    .summary = "remember a workspace's workdir as it is now",
    .details =
        "For a workdir that is copy-on-write or private. It ends the workspace's processes.\n"
        "Without a TAG it lists the snapshots.",
    .example = "hutch snapshot chat-42 before-upgrade",
    .flags =
        (const Flag[]){
            {"replace", NULL, "take the place of a snapshot with that tag"},
            {"delete", NULL, "delete the snapshot instead"},
            {"json", NULL, "list as JSON"},
            {0},
        },
    .min_words = 1,
    .max_words = 2,
    .run = run_snapshot,
};
