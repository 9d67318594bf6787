#include "changes/inverse.h"

#include <fcntl.h>

#include "base/path.h"
#include "changes/builder.h"

typedef struct {
    const Apply *apply;
    Builder builder;
    Baseline baseline;
    bool is_first; /* no earlier attempt has left a table */
} Inverse;

static void inverse_free(Inverse *inverse)
{
    builder_free(&inverse->builder);
    baseline_free(&inverse->baseline);
}

static int copy_old(const Inverse *inverse, const Change *change, int folder, const char *place)
{
    const Facts *facts = &change->before;
    int holder = inverse->builder.holder;
    AUTO_CLOSE int from = content_open(folder, path_name(change->path), facts->mode);
    AUTO_CLOSE int to = from < 0 ? -1 : content_copy(from, facts->mode, holder, place);
    if (to < 0)
        return -1;
    best_effort(fchownat(to, "", facts->uid, facts->gid, AT_EMPTY_PATH));
    if (S_ISLNK(facts->mode))
        return 0;
    entry_copy_attributes(from, to);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, time_spec(facts->modified)};
    if (fchmod(to, mode_for_copy(to, facts)) < 0 || futimens(to, times) < 0)
        return -1;
    return inverse->apply->few ? fsync(to) : 0;
}

/*
 * A hard link costs nothing, and also catches what a program writes to the file at the last moment.
 * A file with other names could still be edited through those, so it is copied if it can be read.
 */
static int keep_old(Inverse *inverse, Change *change)
{
    AUTO_ARENA Arena arena = {0};
    const char *place = relative_join(&arena, LAYER_FILES, change->path);
    AUTO_CLOSE int folder = open_parent(inverse->apply->changes->host, change->path);
    const char *name = path_name(change->path);
    if (folder < 0)
        return -1;
    bool can_copy = S_ISLNK(change->before.mode) || faccessat(folder, name, R_OK, AT_EACCESS) == 0;
    if ((change->before.linked && can_copy) ||
        linkat(folder, name, inverse->builder.holder, place, 0) < 0)
        return copy_old(inverse, change, folder, place);
    change->before.linked = true;
    return 0;
}

static int add_parent_folder(Inverse *inverse, const char *path, Error *err)
{
    Entry entry = {0};
    if (host_folder_facts(inverse->apply->changes, path, &entry.facts, err) < 0)
        return -1;
    /* By now the apply has given the owner all rights to it. */
    vec_each (folder, &inverse->apply->journal.locked)
        if (same(folder->path, path))
            entry.facts.mode = S_IFDIR | (mode_t)folder->before;
    if (*path && inverse->is_first)
        vec_push(&inverse->baseline.originals, (Original){.path = path, .mode = entry.facts.mode});
    return builder_add(&inverse->builder, path, &entry, err);
}

static int add_old(Inverse *inverse, Change *change, Error *err)
{
    for (const char *above; (above = builder_next_parent(&inverse->builder, change->path));)
        if (add_parent_folder(inverse, above, err) < 0)
            return -1;
    mode_t mode = change->before.mode;
    if (!S_ISREG(mode) && !S_ISLNK(mode)) {
        Entry entry = {.facts = S_ISDIR(mode) ? change->before : (Facts){0}};
        return builder_add(&inverse->builder, change->path, &entry, err);
    }
    if (keep_old(inverse, change) < 0)
        return fail_errno(err, "keep the host's %s for `hutch undo`", change->shown);
    return 0;
}

static int note_new(Inverse *inverse, const ApplyStep *step, Error *err)
{
    const Changes *changes = inverse->apply->changes;
    const Change *change = step->change;
    Original original = {change->path, .mode = change->after.mode};
    if (change->after.mode && !S_ISDIR(change->after.mode)) {
        StagedName name = step_staged_name(inverse->apply, step);
        AUTO_CLOSE int folder = open_beneath(changes->host, step->staging, O_PATH | O_DIRECTORY);
        Facts staged;
        if (folder < 0 || facts_at(folder, name.text, &staged) < 0)
            return fail_errno(err, "inspect the new %s", change->shown);
        original = original_of(change->path, &staged, staged.modified);
        original_add_hash(&original, changes->baseline.in_git, folder, name.text, &staged);
    }
    /* The rename into its place will move its ctime. */
    original.flags |= ORIGINAL_LISTED | ORIGINAL_LINKED;
    original.flags |= change->after.mode && needs_removal(change) ? ORIGINAL_APPLYING : 0;
    return vec_push(&inverse->baseline.originals, original) ? 0 : fail_memory(err);
}

static int fill(Inverse *inverse, Error *err)
{
    const Apply *apply = inverse->apply;
    if (add_parent_folder(inverse, "", err) < 0)
        return -1;
    vec_each (step, &apply->steps)
        if ((!new_parent(apply->changes, step->change->path) &&
             add_old(inverse, step->change, err) < 0) ||
            note_new(inverse, step, err) < 0)
            return -1;
    if (builder_finish(&inverse->builder, err) < 0)
        return -1;
    if (!apply->few && syncfs(inverse->builder.holder) < 0)
        return fail_errno(err, "write the host's old files to the disk");
    return 0;
}

static int add_to_table(const Stack *stack, const Originals *originals, Error *err)
{
    AUTO_BASELINE Baseline baseline = {0};
    AUTO_CLOSE int holder = stack_holder(stack, 0, err);
    if (holder < 0 || baseline_load(&baseline, holder, err) < 0 ||
        baseline_put(&baseline, originals, err) < 0)
        return -1;
    return baseline_save(&baseline, holder, true, err);
}

int inverse_build(const Apply *apply, Stack *stack, Error *err)
{
    const Stack *applied = &apply->changes->stack;
    if (stack->count == LAYERS_MAX) {
        fail(err, "limit", "this apply was interrupted %d times", LAYERS_MAX);
        return with_fix(err, "`hutch undo NAME`, then apply again");
    }
    StackLayer layer;
    AUTO_CLOSE int holder = stack_new_layer(stack, &layer, err);
    CLEANUP(inverse_free)
    Inverse inverse = {apply, {NULL, holder, LAYER_FILES}, .is_first = stack->count == 0};
    if (holder < 0 || fill(&inverse, err) < 0)
        return -1;
    stack->layers[stack->count++] = layer;
    stack->source = applied->source;
    stack->only_held = applied->only_held;
    stack->held.count = 0;
    vec_each (path, &applied->held)
        vec_push(&stack->held, *path);
    if (stack->held.failed || inverse.baseline.originals.failed)
        return fail_memory(err);
    return add_to_table(stack, &inverse.baseline.originals, err);
}
