/*
 * The order of the steps is what makes a kill or a full disk harmless:
 *
 *   1. Write the journal, and make a layer of the changes that are to stay.
 *   2. Copy every new file to a hidden name near its place. Until now nothing has changed.
 *   3. Remove what must go, deepest first; then make folders and rename the files into place.
 *   4. Once that is on the disk, drop the changes from the layers, by one rename.
 *   5. Settle the journal.
 */
#include "changes/apply.h"

#include <fcntl.h>

#include "base/path.h"
#include "changes/remainder.h"
#include "changes/steps.h"

enum {
    NAMED_CONFLICTS = 8,
    FEW_TO_SYNC = 64, /* beyond this, one syncfs costs less than an fsync for each */
};

static void apply_free(Apply *apply)
{
    vec_free(&apply->steps);
    vec_free(&apply->journal.folders);
}

static int refuse_conflicts(const Changes *changes, Error *err)
{
    AUTO_BUF Buf names = {0};
    size_t count = 0;
    bool in_index = false;
    bool in_history = false;
    vec_each (change, &changes->list) {
        if (!change->chosen || !change->conflict)
            continue;
        bool is_index = same(change->path, ".git/index");
        in_index |= is_index;
        in_history |= !is_index && relative_within(change->path, ".git");
        if (count++ < NAMED_CONFLICTS)
            buf_printf(&names, "%s%s (%s)", names.size ? ", " : "", change->path,
                       conflict_name(change->conflict));
    }
    if (count == 0)
        return 0;
    if (count > NAMED_CONFLICTS)
        buf_printf(&names, " and %zu more", count - NAMED_CONFLICTS);
    fail(err, "conflict", "nothing was applied, because of conflicts with the host: %s",
         buf_text(&names));
    /* Choosing file by file would mix two histories, and --force would drop the host's commits. */
    if (in_history)
        return with_fix(err, "git was used on both sides; `hutch discard NAME .git` in the workdir "
                             "drops the sandbox's commits, and its files then apply uncommitted");
    if (in_index && count == 1)
        return with_fix(err, "only git's index differs; in the workdir: `hutch discard NAME "
                             ".git/index`, apply again, then `git reset`, which unstages all");
    return with_fix(err, "keep the host's with `hutch discard NAME PATH`, or overwrite it with "
                         "`hutch apply NAME --force PATH`");
}

int apply_check(Changes *changes, ApplyOptions choices, Error *err)
{
    for (size_t i = changes->list.count; i-- > 0;) {
        Change *change = &changes->list.items[i];
        change->held = change->held && change->chosen && !choices.git_config;
        change->chosen = change->chosen && !change->held;
        Change *parent = change->chosen ? new_parent(changes, change->path) : NULL;
        if (parent)
            parent->chosen = true;
    }
    return choices.force ? 0 : refuse_conflicts(changes, err);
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
 * The files must look newer than what was built on the host meanwhile, and keep their order, so
 * that make sees among them what it saw in the sandbox.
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
    AUTO_CLOSE int fd = change ? -1 : open_beneath(changes->host, path, O_PATH | O_DIRECTORY);
    if (!change && (fd < 0 || facts_at(fd, "", &before) < 0))
        return fail_errno(err, "inspect ./%s", path);
    mode_t after = change && change->chosen ? change->after.mode : before.mode;
    JournalFolder folder = {path, S_ISDIR(before.mode) ? (int)permissions(before.mode) : -1,
                            S_ISDIR(after) ? (int)permissions(after) : -1};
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

/* A second attempt must not take the traces of this one for the host's own changes. */
static int note_intentions(const Apply *apply, Error *err)
{
    Changes *changes = apply->changes;
    AUTO_VEC Sightings sightings = {0};
    vec_each (step, &apply->steps) {
        const Change *change = step->change;
        Sighting sighting = change_sighting(changes, change);
        if (S_ISDIR(change->after.mode) || (change->after.mode && needs_removal(change)))
            sighting.flags |= SEEN_APPLYING;
        vec_push(&sightings, sighting);
    }
    if (seen_put(&changes->seen, &sightings, err) < 0)
        return -1;
    return seen_save(&changes->seen, changes->layers.holders[0], true, err);
}

static int carry_out(const Apply *apply, Error *err)
{
    Changes *changes = apply->changes;
    if (note_intentions(apply, err) < 0 ||
        journal_write(&changes->stack, &apply->journal, err) < 0 ||
        remainder_build(changes, true, err) < 0 || steps_stage_all(apply, err) < 0 ||
        steps_check_again(apply, err) < 0)
        return with_context(err, "nothing was applied");
    if (steps_place_all(apply, err) < 0 || stack_save(&changes->stack, true, err) < 0)
        return with_context(err, "the apply is not complete");
    return 0;
}

int apply_chosen(Changes *changes, int store, Error *err)
{
    CLEANUP(apply_free) Apply apply = {changes, .journal.token = token_new()};
    if (plan_steps(&apply, err) < 0)
        return -1;
    if (apply.steps.count == 0)
        return changes->list.count ? 0 : discard_all(store, err);
    if (carry_out(&apply, err) < 0) {
        Error ignored;
        best_effort(journal_settle(store, &ignored));
        best_effort(stack_collect(&changes->stack, &ignored));
        return with_fix(err, "no change is lost; once that is mended, apply again");
    }
    return journal_settle(store, err) < 0 ? -1 : stack_collect(&changes->stack, err);
}
