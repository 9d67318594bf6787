/*
 * The order of the steps is what makes a kill or a full disk harmless:
 *
 *   1. Write the journal, and make a layer of the changes that are to stay.
 *   2. Copy every new file to a hidden name near its place.
 *   3. Keep what will be replaced or removed. Until now nothing has changed, in either part.
 *   4. Remove what must go, deepest first; then make folders and rename the files into place.
 *   5. Once that is on the disk, drop the changes from the layers, by one rename.
 *   6. Settle the journal.
 */
#include "changes/apply.h"

#include "base/path.h"
#include "changes/inverse.h"
#include "changes/remainder.h"
#include "changes/steps.h"

enum {
    NAMED_CONFLICTS = 8,
    FEW_TO_SYNC = 64, /* beyond this, one syncfs costs less than an fsync for each */
};

/* The git folder is applied first, or an interruption would leave committed files as modified. */
typedef VEC(Apply) Applies;

static void applies_free(Applies *applies)
{
    vec_each (apply, applies) {
        vec_free(&apply->steps);
        vec_free(&apply->journal.folders);
        vec_free(&apply->journal.locked);
        stack_close(&apply->inverse);
    }
    vec_free(applies);
}

typedef struct {
    Buf names;
    size_t count;
    const char *index; /* git's, if that is among them */
    bool in_history;
} Conflicts;

static void add_conflict(Conflicts *all, const Change *change)
{
    bool in_git = relative_within(change->shown, ".git");
    if (in_git && is_git_index(change->shown, S_IFREG, false))
        all->index = change->shown;
    else
        all->in_history |= in_git;
    if (all->count++ < NAMED_CONFLICTS)
        buf_printf(&all->names, "%s%s (%s%s)", all->names.size ? ", " : "", change->shown,
                   change->in_doubt ? "perhaps " : "", conflict_name(change->conflict));
}

static int refuse_conflicts(const Changes *changes, bool restoring, Error *err)
{
    Conflicts all = {0};
    each_part (part, changes)
        vec_each (change, &part->list)
            if (change->chosen && change->conflict)
                add_conflict(&all, change);
    AUTO_BUF Buf names = all.names;
    if (all.count == 0)
        return 0;
    if (all.count > NAMED_CONFLICTS)
        buf_printf(&names, " and %zu more", all.count - NAMED_CONFLICTS);
    if (restoring) {
        fail(err, "conflict", "nothing was undone, because of changes since the apply: %s",
             buf_text(&names));
        return with_fix(err, "add --force to undo those too; they are kept as a run");
    }
    fail(err, "conflict", "nothing was applied, because of conflicts with the host: %s",
         buf_text(&names));
    /* Choosing file by file would mix two histories, and --force would drop the host's commits. */
    if (all.in_history)
        return with_fix(err, "git was used on both sides; `hutch discard NAME .git` in the workdir "
                             "drops the sandbox's commits, and its files then apply uncommitted");
    if (all.index && all.count == 1)
        return with_fix(err,
                        "only git's index differs; in the workdir: `hutch discard NAME "
                        "%s`, apply again, then `git reset`, which unstages all",
                        all.index);
    return with_fix(err, "keep the host's with `hutch discard NAME PATH`, or overwrite it with "
                         "`hutch apply NAME --force PATH`");
}

int apply_check(Changes *changes, ApplyOptions choices, Error *err)
{
    each_part (part, changes) {
        for (size_t i = part->list.count; i-- > 0;) {
            Change *change = &part->list.items[i];
            change->held_back = change->chosen ? change->held & ~choices.allowed : 0;
            change->chosen = change->chosen && !change->held_back;
            Change *parent = change->chosen ? new_parent(part, change->path) : NULL;
            if (parent)
                parent->chosen = true;
        }
    }
    return choices.force ? 0 : refuse_conflicts(changes, choices.restoring, err);
}

/* Planning. */

static int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

static int compare_times(const void *a, const void *b)
{
    Time first = (*(ApplyStep *const *)a)->change->after.modified;
    Time second = (*(ApplyStep *const *)b)->change->after.modified;
    return (first > second) - (first < second);
}

/*
 * Applied files get the present time, so that make rebuilds what the host has built meanwhile.
 * Their mtimes keep the order that they had in the sandbox.
 */
static int plan_times(Apply *apply, Error *err)
{
    AUTO_VEC VEC(ApplyStep *) order = {0};
    vec_each (step, &apply->steps)
        vec_push(&order, step);
    vec_sort(&order, compare_times);
    Time time = time_now();
    vec_each (step, &order) {
        const Facts *after = &(*step)->change->after;
        time += step > order.items && compare_times(step - 1, step) != 0;
        (*step)->modified = after->mode & S_IRUSR ? time : after->modified;
    }
    return order.failed ? fail_memory(err) : 0;
}

static int plan_folder(Apply *apply, const char *path, Error *err)
{
    const Changes *changes = apply->changes;
    const Change *change = changes_find(changes, path);
    Facts before = change ? change->before : (Facts){0};
    if (!change && host_folder_facts(changes, path, &before, err) < 0)
        return -1;
    mode_t after = change && change->chosen ? change->after.mode : before.mode;
    JournalFolder folder = {path, S_ISDIR(before.mode) ? (int)permissions(before.mode) : -1,
                            S_ISDIR(after) ? (int)permissions(after) : -1};
    if (folder.before >= 0 && (folder.before & S_IRWXU) != S_IRWXU &&
        !vec_push(&apply->journal.locked, folder))
        return fail_memory(err);
    return vec_push(&apply->journal.folders, folder) ? 0 : fail_memory(err);
}

static int plan_steps(Apply *apply, Error *err)
{
    Changes *changes = apply->changes;
    AUTO_VEC Strings folders = {0};
    vec_each (change, &changes->list) {
        if (!change->chosen)
            continue;
        const Change *top = change;
        for (const Change *parent; (parent = new_parent(changes, top->path));)
            top = parent;
        ApplyStep step = {change, relative_parent(&changes->arena, top->path)};
        vec_push(&apply->steps, step);
        vec_push(&folders, step.staging);
        if (S_ISDIR(change->after.mode))
            vec_push(&folders, change->path);
    }
    if (apply->steps.failed || folders.failed || changes->arena.failed)
        return fail_memory(err);

    vec_sort(&folders, compare_paths);
    vec_each (path, &folders)
        if ((path == folders.items || !same(*path, path[-1])) && plan_folder(apply, *path, err) < 0)
            return -1;
    apply->few = apply->steps.count + apply->journal.folders.count <= FEW_TO_SYNC;
    return plan_times(apply, err);
}

/* Flags in the baseline what this apply will touch, so that a retry finds no conflict there. */
static int note_intentions(const Apply *apply, Error *err)
{
    Changes *changes = apply->changes;
    AUTO_VEC Originals originals = {0};
    vec_each (step, &apply->steps) {
        const Change *change = step->change;
        Original original = baseline_original(&changes->baseline, change->path);
        if (S_ISDIR(change->after.mode) || (change->after.mode && needs_removal(change)))
            original.flags |= ORIGINAL_APPLYING;
        /* The hard link that keeps the old file for an undo will change its ctime. */
        if (!change->conflict)
            original.flags |= ORIGINAL_LINKED;
        vec_push(&originals, original);
    }
    if (baseline_put(&changes->baseline, &originals, err) < 0)
        return -1;
    /* A full disk is no failure here. At worst, a retry reports false conflicts. */
    bool saved = baseline_save(&changes->baseline, changes->layers.holders[0], true, err) == 0;
    return saved || is_out_of_room(err) ? 0 : -1;
}

static int prepare(Apply *apply, int inverse, Error *err)
{
    Changes *changes = apply->changes;
    AUTO_CLOSE int git = -1;
    if ((changes->baseline.in_git && git_store_open(inverse, true, &git, err) < 0) ||
        stack_open(&apply->inverse, git < 0 ? inverse : git, true, err) < 0 ||
        note_intentions(apply, err) < 0 || journal_write(&changes->stack, &apply->journal, err) < 0)
        return -1;
    int built = remainder_build(changes, true, err);
    apply->must_trim = built == REMAINDER_NO_ROOM;
    if (built < 0 || steps_stage_all(apply, err) < 0)
        return -1;
    return inverse_build(apply, &apply->inverse, err);
}

static int finish(const Apply *apply, Error *err)
{
    Changes *changes = apply->changes;
    if (steps_place_all(apply, err) < 0)
        return -1;
    if (apply->must_trim)
        return journal_close(changes->store, err) < 0 ? -1 : remainder_trim(changes, true, err);
    if (stack_save(&changes->stack, true, err) < 0 || journal_close(changes->store, err) < 0)
        return -1;
    return stack_collect(&changes->stack, err);
}

static int carry_out(const Applies *applies, bool restoring, int inverse, Error *err)
{
    int result = 0;
    vec_each (apply, applies)
        result = result ?: prepare(apply, inverse, err);
    vec_each (apply, applies)
        result = result ?: steps_check_again(apply, err);
    vec_each (apply, applies)
        result = result ?: stack_save(&apply->inverse, true, err);
    if (result < 0)
        return with_context(err, "nothing was %s", restoring ? "undone" : "applied");
    vec_each (apply, applies)
        if (finish(apply, err) < 0)
            return with_context(err, "the %s is not complete", restoring ? "undo" : "apply");
    return 0;
}

static int plan_part(Changes *part, bool restoring, Applies *out, Error *err)
{
    bool any_chosen = false;
    vec_each (change, &part->list)
        any_chosen |= change->chosen;
    if (!any_chosen)
        return part->list.count ? 0 : discard_layers(part->store, err);
    if (!vec_push(out,
                  (Apply){part, restoring, .journal.token = token_new(), .inverse = STACK_INIT}))
        return fail_memory(err);
    return plan_steps(&out->items[out->count - 1], err);
}

int apply_chosen(Changes *changes, ApplyOptions choices, int inverse, Error *err)
{
    CLEANUP(applies_free) Applies applies = {0};
    if ((changes->git && plan_part(changes->git, choices.restoring, &applies, err) < 0) ||
        plan_part(changes, choices.restoring, &applies, err) < 0)
        return -1;
    if (carry_out(&applies, choices.restoring, inverse, err) == 0)
        return 0;
    vec_each (apply, &applies) {
        Error ignored;
        best_effort(journal_settle(apply->changes->store, &ignored));
        best_effort(stack_collect(&apply->changes->stack, &ignored));
        best_effort(stack_collect(&apply->inverse, &ignored));
    }
    return with_fix(err, "no change is lost; once that is mended, %s again",
                    choices.restoring ? "undo" : "apply");
}
