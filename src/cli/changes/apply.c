#include "cli/changes/commands.h"

/* The error has room for only a few. */
static void list_conflicts(const Changes *changes)
{
    vec_each (change, &changes->list)
        if (change->chosen && change->conflict)
            print_note("%s on the host: %s", conflict_name(change->conflict), change->path);
}

static int tell(const char *name, const Changes *applied, Error *err)
{
    Counts counts;
    if (counts_of(applied, &counts, err) < 0)
        return -1;
    AUTO_BUF Buf text = {0};
    counts_describe(&counts, &text);
    print_note("applied%s %s", changes_count_chosen(applied) ? ":" : "", buf_text(&text));

    size_t held = 0;
    vec_each (change, &applied->list) {
        if (change->held && !S_ISDIR(change->after.mode))
            print_note("held back: %s", change->path);
        held += change->held;
    }
    if (held)
        print_note("git runs code from there; look with `hutch diff %s PATH`, then `hutch apply %s "
                   "--allow-git-config` or `hutch discard %s`",
                   name, name, name);
    vec_each (path, &applied->special)
        print_note("left out, being a FIFO or socket: %s", *path);
    return 0;
}

static int run_apply(const Arguments *arguments, Error *err)
{
    ApplyOptions choices = {.git_config = arguments_has(arguments, "allow-git-config"),
                            .force = arguments_has(arguments, "force")};
    AUTO_TARGET Target target = {0};
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (target_open(&target, arguments, err) < 0)
        return -1;
    if (review_apply(target.store, &target.paths, choices, &changes, err) < 0) {
        if (same(err->code, "conflict") && !choices.force)
            list_conflicts(&changes);
        return name_in_fix(arguments, err);
    }
    if (!arguments_has(arguments, "json"))
        return tell(target.store->name, &changes, err);
    AUTO_JSON json_t *report = review_applied_json(&changes, err);
    return report ? print_json(report, err) : -1;
}

const Subcommand apply_subcommand = {
    .name = "apply",
    .usage = "NAME [PATH...]",
    .summary = "move those changes to the real folder",
    .details = "If the host has changed any of the same files, it names them and changes nothing.\n"
               "It ends the workspace's processes. After an interruption, run it again.",
    .example = "hutch apply run-3fa9 src/",
    .flags =
        (const Flag[]){
            {"allow-git-config", NULL, "also apply git's hooks and configuration"},
            {"force", NULL, "overwrite what has changed on the host"},
            {"json", NULL, "say what was applied, as JSON"},
            {0},
        },
    .min_words = 1,
    .max_words = -1,
    .run = run_apply,
};
