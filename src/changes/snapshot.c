/*
 * On an overlay, a snapshot seals the writable layer and names the stack. A private folder is an
 * ordinary one, which works with every backend and file system, so its snapshot is a copy: a single
 * layer, whose unchanged files are hard links to those of the copy before.
 */
#include "changes/snapshot.h"

#include <stdio.h>

#include "base/tree.h"
#include "changes/baseline.h"
#include "changes/builder.h"
#include "changes/snapshot_files.h"

#define RESTORING "restoring" /* beside the private folder */

/* Adds a layer to `to` that stands for the newest `count` of `from`. It is in no list yet. */
static int merge_layers(const Stack *from, size_t count, const Stack *to, StackLayer *merged,
                        Error *err)
{
    AUTO_LAYERS Layers layers = {0};
    AUTO_CLOSE int holder = stack_new_layer(to, merged, err);
    if (holder < 0 || stack_layers(from, count, &layers, err) < 0)
        return -1;
    merged->level = from->layers[count - 1].level + 1;
    AUTO_BUILDER Builder builder = {&layers, holder, LAYER_FILES};
    return builder_build_all(&builder, err) < 0 ? -1
                                                : baseline_inherit(layers.holders[0], holder, err);
}

/* Eight layers of one level merge into one of the next, so a large old layer is seldom merged. */
static size_t count_due(const Stack *stack)
{
    if (stack->count >= OVERLAY_MAX_LAYERS)
        return stack->count;
    size_t count = 1;
    while (count < stack->count && stack->layers[count].level == stack->layers[0].level)
        count++;
    return count >= STACK_MERGE_WIDTH ? count : 0;
}

/* Afterwards the writable layer, if there is one, is empty. */
static int seal(Stack *stack, Error *err)
{
    int is_empty = stack->writable ? stack_top_is_empty(stack, err) : 1;
    if (is_empty != 0)
        return MIN(is_empty, 0);
    stack->writable = false;
    bool has_merged = false;
    for (size_t count; (count = count_due(stack)); has_merged = true) {
        StackLayer merged;
        if (merge_layers(stack, count, stack, &merged, err) < 0)
            return -1;
        stack->count -= count;
        memmove(stack->layers, stack->layers + count, stack->count * sizeof merged);
        stack_push(stack, merged);
    }
    if (stack_save(stack, false, err) < 0)
        return -1;
    return has_merged ? stack_collect(stack, err) : 0;
}

/* Makes the Stack name a new copy of the private folder. */
static int copy_private(const Workdir *workdir, Stack *stack, Error *err)
{
    AUTO_LAYERS Layers earlier = {0};
    if (stack->count > 0 && stack_layers(stack, 1, &earlier, err) < 0)
        return -1;
    StackLayer layer;
    AUTO_CLOSE int holder = stack_new_layer(stack, &layer, err);
    Layers folder = {{workdir->store}, 1, workdir->private};
    AUTO_BUILDER Builder builder = {&folder, holder, LAYER_FILES, true,
                                    earlier.count ? &earlier : NULL};
    if (holder < 0 || builder_build_all(&builder, err) < 0)
        return -1;
    stack->count = 0;
    stack_push(stack, layer);
    return stack_save(stack, false, err);
}

static bool fits(const Stack *stack, const Workdir *workdir)
{
    return stack->source && workdir->source ? same(stack->source, workdir->source)
                                            : stack->source == workdir->source;
}

static int open_stack(const Workdir *workdir, Stack *stack, Error *err)
{
    if (stack_open(stack, workdir->store, true, err) < 0)
        return -1;
    if (stack->count > 0 && stack->source && !fits(stack, workdir)) {
        fail(err, "overlay", "the workspace has changes to %s, which is no longer its workdir",
             stack->source);
        return with_fix(err, "apply or discard them");
    }
    if (!fits(stack, workdir))
        stack->count = 0;
    stack->source = workdir->source;
    return 0;
}

/*
 * The layers of a git folder outside the workdir have snapshots of their own, under the same tags.
 * It is the workdir's tag that says whether a snapshot exists, so that comes last and goes first.
 */

static int take_of_git(int store, const char *tag, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open_git(&stack, store, err) < 0)
        return -1;
    if (stack.folder < 0)
        return 0;
    return seal(&stack, err) < 0 || snapshot_write(&stack, tag, err) < 0
               ? -1
               : stack_collect(&stack, err);
}

static int restore_git(int store, const char *tag, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open_git(&stack, store, err) < 0)
        return -1;
    stack.count = 0;
    if (stack.folder >= 0 && snapshot_read(&stack, tag, err) < 0 && !same(err->code, "no_snapshot"))
        return -1;
    return stack_save(&stack, false, err) < 0 ? -1 : stack_collect(&stack, err);
}

static int delete_of_git(int store, const char *tag, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open_git(&stack, store, err) < 0 ||
        (stack.folder >= 0 && snapshot_remove(&stack, tag, err) < 0 &&
         !same(err->code, "no_snapshot")))
        return -1;
    return stack_collect(&stack, err);
}

int snapshot_can_take(const Workdir *workdir, const char *tag, bool replace, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_VEC Strings tags = {0};
    if (snapshot_check_tag(tag, err) < 0 || stack_open(&stack, workdir->store, false, err) < 0 ||
        snapshot_tags(&stack, &stack.arena, &tags, err) < 0)
        return -1;
    bool exists = strings_contain(&tags, tag);
    if (exists && !replace) {
        fail(err, "exists", "there already is a snapshot %s", tag);
        return with_fix(err, "choose another tag");
    }
    if (!exists && tags.count >= SNAPSHOTS_MAX) {
        fail(err, "limit", "a workspace may have at most %d snapshots", SNAPSHOTS_MAX);
        return with_fix(err, "hutch snapshot NAME TAG --delete");
    }
    return 0;
}

int snapshot_take(const Workdir *workdir, const char *tag, bool replace, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (snapshot_can_take(workdir, tag, replace, err) < 0 || open_stack(workdir, &stack, err) < 0 ||
        take_of_git(workdir->store, tag, err) < 0)
        return -1;
    if ((workdir->private ? copy_private(workdir, &stack, err) : seal(&stack, err)) < 0 ||
        snapshot_write(&stack, tag, err) < 0) {
        Error ignored;
        best_effort(stack_collect(&stack, &ignored));
        return -1;
    }
    return replace ? stack_collect(&stack, err) : 0;
}

static int read_snapshot(const Workdir *workdir, const char *tag, Stack *stack, Error *err)
{
    if (stack_open(stack, workdir->store, false, err) < 0 || snapshot_read(stack, tag, err) < 0)
        return -1;
    if (!fits(stack, workdir) || (workdir->private && stack->count != 1))
        return fail(err, "usage",
                    "the snapshot %s is of a workdir that the workspace no longer has", tag);
    return 0;
}

int snapshot_can_restore(const Workdir *workdir, const char *tag, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    return read_snapshot(workdir, tag, &stack, err);
}

static int swap_in_copy(const Workdir *workdir, const Stack *stack, Error *err)
{
    int store = workdir->store;
    AUTO_LAYERS Layers layers = {0};
    AUTO_BUILDER Builder builder = {&layers, store, RESTORING, true};
    if (stack_layers(stack, 1, &layers, err) < 0 || builder_build_all(&builder, err) < 0)
        return -1;
    if (renameat2(store, RESTORING, store, workdir->private, RENAME_EXCHANGE) == 0)
        return 0;
    /* In two steps where the file system cannot exchange. The snapshot outlasts a kill between. */
    if (tree_remove(store, workdir->private) < 0 ||
        renameat(store, RESTORING, store, workdir->private) < 0)
        return fail_errno(err, "replace the workdir");
    return 0;
}

static int restore_private(const Workdir *workdir, const Stack *stack, Error *err)
{
    if (tree_remove(workdir->store, RESTORING) < 0)
        return fail_errno(err, "remove what an earlier restore left");
    int result = swap_in_copy(workdir, stack, err);
    best_effort(tree_remove(workdir->store, RESTORING));
    return result;
}

int snapshot_restore(const Workdir *workdir, const char *tag, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (read_snapshot(workdir, tag, &stack, err) < 0 || restore_git(workdir->store, tag, err) < 0 ||
        (workdir->private && restore_private(workdir, &stack, err) < 0) ||
        stack_save(&stack, false, err) < 0)
        return -1;
    return stack_collect(&stack, err);
}

int snapshot_delete(const Workdir *workdir, const char *tag, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open(&stack, workdir->store, false, err) < 0 ||
        snapshot_remove(&stack, tag, err) < 0 || delete_of_git(workdir->store, tag, err) < 0)
        return -1;
    /* A private folder's Stack only remembers the last copy, and must not keep that alive. */
    if (!stack.source) {
        stack.count = 0;
        if (stack_save(&stack, false, err) < 0)
            return -1;
    }
    return stack_collect(&stack, err);
}

int copy_store_folder(int store, int new_store, const char *name, Error *err)
{
    Facts facts;
    if (facts_at(store, name, &facts) < 0 || tree_remove(new_store, name) < 0)
        return fail_errno(err, "copy the workspace's %s folder", name);
    Layers folder = {{store}, 1, name};
    AUTO_BUILDER Builder builder = {&folder, new_store, name, true};
    return facts.mode ? builder_build_all(&builder, err) : 0;
}

static int fork_stack(Stack *stack, int new_store, Error *err)
{
    AUTO_STACK Stack twin = STACK_INIT;
    if (seal(stack, err) < 0)
        return -1;
    if (stack->count == 0)
        return 0;
    StackLayer merged;
    if (stack_open(&twin, new_store, true, err) < 0 ||
        merge_layers(stack, stack->count, &twin, &merged, err) < 0)
        return -1;
    stack_push(&twin, merged);
    twin.source = stack->source;
    vec_each (path, &stack->held)
        vec_push(&twin.held, *path);
    return twin.held.failed ? fail_memory(err) : stack_save(&twin, false, err);
}

int snapshot_fork(const Workdir *workdir, int new_store, Error *err)
{
    if (workdir->private)
        return copy_store_folder(workdir->store, new_store, workdir->private, err);

    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_STACK Stack git = STACK_INIT;
    AUTO_CLOSE int new_git = -1;
    if (open_stack(workdir, &stack, err) < 0 || fork_stack(&stack, new_store, err) < 0 ||
        stack_open_git(&git, workdir->store, err) < 0 ||
        (git.count > 0 && git_store_open(new_store, true, &new_git, err) < 0))
        return -1;
    return fork_stack(&git, new_git, err);
}
