#include "workspace/review/undo.h"
#include "cli/changes/commands.h"

static int tell(const json_t *report, const Changes *undone, Error *err)
{
    Counts counts;
    if (counts_of(undone, &counts, err) < 0)
        return -1;
    AUTO_BUF Buf text = {0};
    counts_describe(&counts, &text);
    print_note("undid the apply of %s in %s: %s", json_get_text(report, "name") ?: "a sandbox",
               json_get_text(report, "workdir"), buf_text(&text));
    const char *kept = json_get_text(report, "kept");
    if (!kept)
        return 0;
    print_note("what that took away is kept as %s", kept);
    print_note("  hutch apply %s", kept);
    print_note("  hutch discard %s", kept);
    return 0;
}

static int run_undo(const Arguments *arguments, Error *err)
{
    UndoQuery query = {.name = arguments->words.count ? arguments->words.items[0] : NULL};
    bool force = arguments_has(arguments, "force");
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (query.name && store_check_name(query.name, err) < 0)
        return -1;
    AUTO_JSON json_t *report = review_undo(query, force, &changes, err);
    if (report)
        return arguments_has(arguments, "json") ? print_json(report, err)
                                                : tell(report, &changes, err);
    if (same(err->code, "conflict") && !force)
        list_conflicts(&changes);
    return -1;
}

const Subcommand undo_subcommand = {
    .name = "undo",
    .usage = "[NAME]",
    .summary = "put back what the last apply replaced or deleted",
    .details = "That is the last apply of NAME, or else in the current folder; each further undo\n"
               "goes back one more. If those files have changed since, it changes nothing.\n"
               "What it takes away is kept as a run. Applies are kept for 7 days, up to 1 GiB.",
    .example = "hutch undo",
    .flags =
        (const Flag[]){
            {"force", NULL, "also where files have changed since the apply"},
            {"json", NULL, "say what was undone, as JSON"},
            {0},
        },
    .max_words = 1,
    .run = run_undo,
};
