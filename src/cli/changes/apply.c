#include "cli/changes/commands.h"

void list_conflicts(const Changes *changes)
{
    each_part (part, changes)
        vec_each (change, &part->list)
            if (change->chosen && change->conflict)
                print_note("%s%s on the host: %s", change->in_doubt ? "perhaps " : "",
                           conflict_name(change->conflict), change->shown);
}

/* A deleted repository has thousands of files, so only the outermost is named. */
static unsigned list_held(const Changes *part)
{
    unsigned reasons = 0;
    const Change *history = NULL;
    vec_each (change, &part->list) {
        reasons |= change->held_back;
        if (!change->held_back || (history && relative_within(change->path, history->path)))
            continue;
        history = change->held_back & HELD_HISTORY && !change->after.mode ? change : NULL;
        if (!S_ISDIR(change->after.mode))
            print_note("held back: %s", change->shown);
    }
    return reasons;
}

static int tell(const char *name, const Changes *applied, Error *err)
{
    Counts counts;
    if (counts_of(applied, &counts, err) < 0)
        return -1;
    AUTO_BUF Buf text = {0};
    counts_describe(&counts, &text);
    print_note("applied%s %s", changes_count_chosen(applied) ? ":" : "", buf_text(&text));

    unsigned held = 0;
    each_part (part, applied)
        held |= list_held(part);
    if (held & HELD_CODE)
        print_note("git, an agent or an editor acts on such files unasked; look with `hutch diff "
                   "%s PATH`, then `hutch apply %s --allow-git-config` or `hutch discard %s`",
                   name, name, name);
    if (held & HELD_HISTORY)
        print_note(
            "a repository would lose history; keep it with `hutch discard %s`, or go on with "
            "`hutch apply %s --delete-history`",
            name, name);
    vec_each (path, &applied->special)
        print_note("left out, being a FIFO or socket: %s", *path);
    return 0;
}

static int run_apply(const Arguments *arguments, Error *err)
{
    ApplyOptions choices = {(arguments_has(arguments, "allow-git-config") ? HELD_CODE : 0) |
                                (arguments_has(arguments, "delete-history") ? HELD_HISTORY : 0),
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
               "It ends the workspace's processes. After an interruption, run it again.\n"
               "What it replaces or deletes is kept for `hutch undo`.",
    .example = "hutch apply run-3fa9 src/",
    .flags =
        (const Flag[]){
            {"allow-git-config", NULL, "also apply git's hooks and configuration, and the like"},
            {"delete-history", NULL, "also apply what deletes a repository's history"},
            {"force", NULL, "overwrite what has changed on the host"},
            {"json", NULL, "say what was applied, as JSON"},
            {0},
        },
    .min_words = 1,
    .max_words = -1,
    .run = run_apply,
};
