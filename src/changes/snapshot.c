/*
 * A snapshot is a list of layers that never change; capture.h makes them. A private workdir is an
 * ordinary folder, which works with every backend and file system, so its snapshot is a single
 * layer with a copy of it. Its Stack names the snapshot that was last taken or restored.
 */
#include "changes/snapshot.h"

#include "base/tree.h"
#include "changes/builder.h"
#include "changes/capture.h"
#include "changes/image_root.h"
#include "changes/snapshot_files.h"
#include "changes/unpack.h"
#include "sandbox/pause.h"

/* Their layers have snapshots of their own, under the same tags as the workdir's. */
static const char *const side_stores[] = {GIT_STORE, ROOT_STORE};

typedef struct {
    const char *name; /* of its side store; NULL for the workdir's */
    int store;        /* -1 if there is no such side store */
    Stack stack;
} Part;

/* It is the workdir's tag that says whether a snapshot exists, so that is written last. */
typedef struct {
    Part all[COUNT(side_stores) + 1];
    size_t count;
} Parts;

#define each_stored(part, parts)                                                                   \
    for (Part *part = (parts)->all; part < (parts)->all + (parts)->count; part++)

static void parts_close(Parts *parts)
{
    each_stored (part, parts) {
        stack_close(&part->stack);
        if (part->name)
            close_fd(&part->store);
    }
}

#define AUTO_PARTS CLEANUP(parts_close)

static Stack *workdir_stack(Parts *parts)
{
    return &parts->all[parts->count - 1].stack;
}

/* Opens the side stores that have layers or snapshots, and then the workdir's Stack. */
static int parts_open(Parts *parts, int store, Error *err)
{
    for (size_t i = 0; i < COUNT(side_stores); i++) {
        Part *part = &parts->all[parts->count++];
        *part = (Part){side_stores[i], -1, STACK_INIT};
        if (side_store_open(store, part->name, false, &part->store, err) < 0 ||
            (part->store >= 0 && stack_open(&part->stack, part->store, false, err) < 0))
            return -1;
        if (part->stack.folder < 0) {
            close_fd(&part->store);
            parts->count--;
        }
    }
    parts->all[parts->count++] = (Part){NULL, store, STACK_INIT};
    return stack_open(workdir_stack(parts), store, true, err);
}

static int parts_collect(Parts *parts, Error *err)
{
    each_stored (part, parts)
        if (stack_collect(&part->stack, err) < 0)
            return -1;
    return 0;
}

/* Removes what a step has left half made, and keeps its error. */
static int fail_cleanly(Parts *parts)
{
    Error ignored;
    best_effort(parts_collect(parts, &ignored));
    return -1;
}

static bool fits(const Stack *stack, const Workdir *workdir)
{
    return stack->source && workdir->source ? same(stack->source, workdir->source)
                                            : stack->source == workdir->source;
}

static int open_present(Parts *parts, const Workdir *workdir, Error *err)
{
    if (parts_open(parts, workdir->store, err) < 0)
        return -1;
    Stack *stack = workdir_stack(parts);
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

static int read_for_workdir(Stack *stack, const Workdir *workdir, const char *tag, Error *err)
{
    if (snapshot_read(stack, tag, err) < 0)
        return -1;
    if (!fits(stack, workdir) || (workdir->private && stack->count != 1))
        return fail(err, "usage",
                    "the snapshot %s is of a workdir that the workspace no longer has", tag);
    return 0;
}

/* A side store that lacks the tag had no layers then. */
static int open_snapshot(Parts *parts, const Workdir *workdir, const char *tag, Error *err)
{
    if (parts_open(parts, workdir->store, err) < 0)
        return -1;
    each_stored (part, parts) {
        part->stack.count = 0;
        if (part->name && snapshot_read(&part->stack, tag, err) < 0 &&
            !same(err->code, "no_snapshot"))
            return -1;
    }
    return read_for_workdir(workdir_stack(parts), workdir, tag, err);
}

static bool is_private(const Part *part, const Workdir *workdir)
{
    return !part->name && workdir->private;
}

static int capture_overlay(Part *part, const Workdir *workdir, Error *err)
{
    if (workdir->pause < 0)
        return capture_by_sealing(&part->stack, err);
    bool in_git = part->name && same(part->name, GIT_STORE);
    if (capture_by_copying(&part->stack, part->store, in_git, err) == 0)
        return 0;
    if (is_out_of_room(err))
        with_fix(err, "`hutch stop NAME` first: a stopped workspace needs no copy");
    return -1;
}

static int end_pause(const Workdir *workdir, Error *err)
{
    return workdir->pause < 0 ? 0 : sandbox_resume(workdir->pause, err);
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

static int take(Parts *parts, const Workdir *workdir, const char *tag, Error *err)
{
    each_stored (part, parts)
        if ((is_private(part, workdir)
                 ? capture_folder(&part->stack, part->store, workdir->private, err)
                 : capture_overlay(part, workdir, err)) < 0)
            return -1;
    if (end_pause(workdir, err) < 0)
        return -1;
    workdir_stack(parts)->checkpoint = workdir->checkpoint;
    each_stored (part, parts)
        if (snapshot_write(&part->stack, tag, err) < 0)
            return -1;
    return workdir->private ? stack_save(workdir_stack(parts), false, err) : 0;
}

int snapshot_take(const Workdir *workdir, const char *tag, bool replace, Error *err)
{
    if (needs_privilege(workdir))
        return image_root_delegate(replace ? STEP_REPLACE : STEP_TAKE, workdir, tag, -1, err);
    AUTO_PARTS Parts parts = {0};
    if (snapshot_can_take(workdir, tag, replace, err) < 0 || open_present(&parts, workdir, err) < 0)
        return -1;
    if (take(&parts, workdir, tag, err) < 0)
        return fail_cleanly(&parts);
    /* Collecting reads every snapshot, and only these leave a layer that none of them names. */
    return replace || parts.count > 1 || *workdir_stack(&parts)->last_copy.text
               ? parts_collect(&parts, err)
               : 0;
}

int snapshot_can_restore(const Workdir *workdir, const char *tag, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    return stack_open(&stack, workdir->store, false, err) < 0
               ? -1
               : read_for_workdir(&stack, workdir, tag, err);
}

Token snapshot_checkpoint(int store, const char *tag)
{
    Error ignored;
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open(&stack, store, false, &ignored) < 0 || snapshot_read(&stack, tag, &ignored) < 0)
        return (Token){0};
    return stack.checkpoint;
}

bool snapshot_has_side_stores(int store)
{
    Error ignored;
    AUTO_PARTS Parts parts = {0};
    return parts_open(&parts, store, &ignored) < 0 || parts.count > 1;
}

int snapshot_restore(const Workdir *workdir, const char *tag, Error *err)
{
    if (needs_privilege(workdir))
        return image_root_delegate(STEP_RESTORE, workdir, tag, -1, err);
    AUTO_PARTS Parts parts = {0};
    if (open_snapshot(&parts, workdir, tag, err) < 0)
        return -1;
    each_stored (part, &parts)
        if ((is_private(part, workdir) ? unpack_over(&part->stack, part->store, workdir->private,
                                                     workdir->pause >= 0, err)
                                       : stack_make_room(&part->stack, err)) < 0)
            return fail_cleanly(&parts);
    each_stored (part, &parts)
        if (stack_save(&part->stack, false, err) < 0)
            return -1;
    return parts_collect(&parts, err);
}

/* A private workdir's Stack passes from a deleted snapshot to the newest that is left. */
static int follow_newest(Stack *stack, Error *err)
{
    AUTO_VEC Snapshots left = {0};
    if (snapshot_list(stack, &stack->arena, &left, err) < 0)
        return -1;
    vec_each (one, &left)
        if (stack->count > 0 && same(one->top.text, stack->layers[0].id.text))
            return 0;
    stack->count = 0;
    if (left.count > 0 && snapshot_read(stack, left.items[left.count - 1].tag, err) < 0)
        return -1;
    stack->count = stack->source ? 0 : stack->count;
    return stack_save(stack, false, err);
}

/* The last copy of a writable layer would keep the disk space of a deleted snapshot in use. */
static int forget_last_copy(Stack *stack, Error *err)
{
    if (!*stack->last_copy.text)
        return 0;
    stack->last_copy = (Token){0};
    return stack_save(stack, false, err);
}

int snapshot_delete(const Workdir *workdir, const char *tag, Error *err)
{
    if (needs_privilege(workdir))
        return image_root_delegate(STEP_DELETE, workdir, tag, -1, err);
    AUTO_PARTS Parts parts = {0};
    if (parts_open(&parts, workdir->store, err) < 0 ||
        snapshot_remove(workdir_stack(&parts), tag, err) < 0)
        return -1;
    each_stored (part, &parts) {
        if (part->name && snapshot_remove(&part->stack, tag, err) < 0 &&
            !same(err->code, "no_snapshot"))
            return -1;
        bool follows = is_private(part, workdir) && !part->stack.source;
        if ((follows ? follow_newest : forget_last_copy)(&part->stack, err) < 0)
            return fail_cleanly(&parts);
    }
    return parts_collect(&parts, err);
}

int copy_store_folder(int store, int new_store, const char *name, Error *err)
{
    Facts facts;
    if (facts_at(store, name, &facts) < 0 || tree_remove(new_store, name) < 0)
        return fail_errno(err, "copy the workspace's %s folder", name);
    Layers folder = {{store}, 1, name};
    AUTO_BUILDER Builder builder = {&folder, new_store, name, .copies = true};
    return facts.mode ? builder_build_all(&builder, err) : 0;
}

/* The fork gets one layer, of hard links. */
static int fork_layers(const Part *part, int new_store, Error *err)
{
    const Stack *stack = &part->stack;
    AUTO_CLOSE int side = -1;
    AUTO_STACK Stack twin = STACK_INIT;
    StackLayer merged;
    if (stack->count == 0)
        return 0;
    if ((part->name && side_store_open(new_store, part->name, true, &side, err) < 0) ||
        stack_open(&twin, part->name ? side : new_store, true, err) < 0 ||
        layers_merge(stack, stack->count, &twin, &merged, err) < 0)
        return -1;
    stack_push(&twin, merged);
    twin.source = stack->source;
    vec_each (path, &stack->held)
        vec_push(&twin.held, *path);
    return twin.held.failed ? fail_memory(err) : stack_save(&twin, false, err);
}

static int capture_for_fork(Parts *parts, const Workdir *workdir, int new_store, Error *err)
{
    if (open_present(parts, workdir, err) < 0)
        return -1;
    each_stored (part, parts)
        if ((is_private(part, workdir)
                 ? copy_store_folder(part->store, new_store, workdir->private, err)
                 : capture_overlay(part, workdir, err)) < 0)
            return -1;
    return 0;
}

int snapshot_fork(const Workdir *workdir, const char *tag, int new_store, Error *err)
{
    if (needs_privilege(workdir))
        return image_root_delegate(STEP_FORK, workdir, tag, new_store, err);
    AUTO_PARTS Parts parts = {0};
    if ((tag ? open_snapshot(&parts, workdir, tag, err)
             : capture_for_fork(&parts, workdir, new_store, err)) < 0 ||
        end_pause(workdir, err) < 0)
        return fail_cleanly(&parts);
    each_stored (part, &parts) {
        if (!is_private(part, workdir) && fork_layers(part, new_store, err) < 0)
            return fail_cleanly(&parts);
        if (is_private(part, workdir) && tag &&
            unpack_new(&part->stack, new_store, workdir->private, err) < 0)
            return -1;
    }
    return !tag && workdir->pause >= 0 ? parts_collect(&parts, err) : 0;
}
