#include "changes/overlays.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/path.h"
#include "base/tree.h"
#include "changes/caches.h"
#include "changes/changes.h"
#include "changes/diagnose.h"
#include "changes/image_root.h"
#include "changes/journal.h"
#include "changes/links.h"
#include "changes/unlock.h"
#include "changes/watcher.h"

/* An `upper` of the user's. The kernel's work folder must lie beside it. */
typedef struct {
    const char *path;
    const char *work;
    int parent;
    int lock;
} Upper;

/* Layers that are kept in a workspace: the workdir's, or its git folder's. */
typedef struct {
    int store; /* -1 unless they are in use */
    Watcher *watcher;
} Kept;

struct Overlays {
    Arena arena;
    VEC(Upper) uppers;
    Kept workdir;
    Kept git;
    int git_store;
};

static bool is_workdir(const Plan *plan, const Mount *mount)
{
    return mount->kind == MOUNT_OVERLAY && policy_flag(plan->policy, OPT_COW) && plan->workdir_at &&
           same(mount->target, plan->workdir_at);
}

bool plan_keeps_changes(const Plan *plan)
{
    vec_each (mount, &plan->mounts)
        if (is_workdir(plan, mount))
            return true;
    return false;
}

/* An overlay's root takes its owner and mode from the upper layer, so copy the source's. */
static int make_like(int dir, const char *name, const Facts *source)
{
    if (mkdirat(dir, name, 0700) < 0 && errno != EEXIST)
        return -1;
    if (geteuid() == 0 && fchownat(dir, name, source->uid, source->gid, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return fchmodat(dir, name, source->mode & 07777, AT_SYMLINK_NOFOLLOW);
}

/* overlayfs refuses a work folder that a volatile mount has used, so it is made anew. */
static int make_work_folder(int dir, const char *name, const Facts *source)
{
    Facts private = {.mode = 0700, .uid = source->uid, .gid = source->gid};
    return tree_remove(dir, name) < 0 ? -1 : make_like(dir, name, &private);
}

/* An upper folder of the user's. */

static int check_upper(const Overlays *overlays, const Plan *plan, const char *upper, Error *err)
{
    vec_each (other, &overlays->uppers)
        if (path_within(upper, other->path) || path_within(other->path, upper))
            return fail(err, "overlay", "layers may not overlap, but %s and %s do", upper,
                        other->path);
    return diagnose_overlap(plan, upper, err) < 0 ? -1 : diagnose_exposure(plan, upper, err);
}

static int open_upper(Upper *upper, const char *parent, const Facts *source, Error *err)
{
    const char *name = path_name(upper->path);
    Facts facts;
    if (tree_make(AT_FDCWD, parent, 0777) < 0 || (upper->parent = open_top(parent)) < 0 ||
        facts_at(upper->parent, name, &facts) < 0 ||
        (!facts.mode && make_like(upper->parent, name, source) < 0))
        return fail_errno_as(err, "overlay", "make the upper folder %s", upper->path);
    AUTO_CLOSE int lock = open_beneath(upper->parent, name, O_RDONLY | O_DIRECTORY);
    if (lock < 0 && errno == EXDEV)
        return fail(err, "overlay", "the upper folder %s is a mount point", upper->path);
    if (lock < 0)
        return fail_errno_as(err, "overlay", "open the upper folder %s", upper->path);
    if (diagnose_file_system(lock, upper->path, err) < 0)
        return -1;
    if (flock(lock, LOCK_EX | LOCK_NB) < 0)
        return fail(err, "overlay", "another sandbox is using the upper folder %s", upper->path);
    upper->lock = take_fd(&lock);
    if (make_work_folder(upper->parent, upper->work, source) < 0)
        return fail_errno_as(err, "overlay", "make a work folder beside %s", upper->path);
    return 0;
}

static int prepare_upper(Overlays *overlays, Plan *plan, Mount *mount, const Facts *source,
                         Error *err)
{
    Arena *arena = &overlays->arena;
    const char *path = arena_copy(arena, mount->layers);
    const char *parent = path_parent(arena, path);
    Upper upper = {path, arena_printf(arena, ".%s.hutch-work", path_name(path)), -1, -1};
    if (check_upper(overlays, plan, path, err) < 0 ||
        diagnose_exposure(plan, path_join(arena, parent, upper.work), err) < 0)
        return with_fix(err, "choose an \"upper\" of its own, in a folder that no rule shows");
    if (arena->failed || !vec_push(&overlays->uppers, upper))
        return fail_memory(err);
    mount->layers = arena_printf(&plan->arena, "%s" LAYER_SEPARATOR "%s" LAYER_SEPARATOR "%s",
                                 parent, path_name(path), upper.work);
    return open_upper(&overlays->uppers.items[overlays->uppers.count - 1], parent, source, err);
}

/* The workdir. */

/* Records every path of the layers in the baseline. A lost record comes back as in doubt. */
static int complete_table(int store, bool in_git, Error *err)
{
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (changes_open(&changes, store, in_git, err) < 0)
        return -1;
    if (changes.host < 0)
        return 0;
    /* The watcher saves the table without fsync. */
    Baseline *baseline = &changes.baseline;
    bool unflushed = baseline->since && baseline->originals.count > 0;
    if (baseline_update(baseline, &changes.layers, changes.host, err) < 0)
        return -1;
    return baseline->dirty || unflushed
               ? baseline_save(baseline, changes.layers.holders[0], true, err)
               : 0;
}

/* Notes what the last sandbox left in the layer, which then is no longer in use. */
static int complete_layer(int store, bool in_git, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open(&stack, store, false, err) < 0)
        return -1;
    if (!stack.writable)
        return 0;
    AUTO_CLOSE int holder = stack_holder(&stack, 0, err);
    if (holder < 0)
        return -1;
    if (baseline_is_complete(holder))
        return 0;
    best_effort(tree_remove(holder, LAYER_WORK));
    return complete_table(store, in_git, err) < 0 ? -1 : baseline_end(holder, err);
}

static int recover_modes(int store, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_LAYERS Layers layers = {0};
    if (stack_open(&stack, store, false, err) < 0 ||
        stack_layers(&stack, stack.count, &layers, err) < 0)
        return -1;
    unlock_recover(store);
    for (size_t i = 0; i < layers.count; i++)
        unlock_recover(layers.holders[i]);
    return 0;
}

/* On a full disk the layer stays marked as in use, and each scan computes its baseline anew. */
static int recover_part(int store, bool in_git, Error *err)
{
    int was_applying = recover_modes(store, err) < 0 ? -1 : journal_settle(store, err);
    if (was_applying < 0 || (complete_layer(store, in_git, err) < 0 && !is_out_of_room(err)))
        return -1;
    return was_applying;
}

int overlays_recover(int store, Error *err)
{
    AUTO_CLOSE int git = -1;
    int in_workdir = recover_part(store, false, err);
    if (in_workdir < 0 || git_store_open(store, false, &git, err) < 0)
        return -1;
    return (git < 0 ? 0 : recover_part(git, true, err)) ?: in_workdir;
}

/* Returns its holder. */
static int open_writable_layer(Stack *stack, Error *err)
{
    if (stack->writable)
        return stack_holder(stack, 0, err);
    if (stack->count == LAYERS_MAX)
        return fail(err, "damaged", "the workspace has too many layers");
    StackLayer layer;
    AUTO_CLOSE int holder = stack_new_layer(stack, &layer, err);
    if (holder < 0)
        return -1;
    if (stack->count > 0) {
        AUTO_CLOSE int below = stack_holder(stack, 0, err);
        if (below < 0 || baseline_inherit(below, holder, err) < 0)
            return -1;
        links_copy_up(below, holder);
    }
    stack_push(stack, layer);
    stack->writable = true;
    return take_fd(&holder);
}

/* Adds to the list, since a layer may hold what was written under an earlier configuration. */
static bool add_held_paths(Stack *stack, const Plan *plan)
{
    size_t known = stack->held.count;
    vec_each (path, &plan->held)
        if (path_within(*path, stack->source) &&
            !strings_contain(&stack->held, path_below(*path, stack->source)))
            vec_push(&stack->held, path_below(*path, stack->source));
    return stack->held.count > known;
}

static int open_stack(Stack *stack, const Keeping *keeping, const Plan *plan, const char *source,
                      bool in_git, Error *err)
{
    if (diagnose_overlap(plan, keeping->path, err) < 0 ||
        diagnose_exposure(plan, path_join(&stack->arena, keeping->path, CHANGES_FOLDER), err) < 0)
        return with_fix(err, "set HUTCH_STATE_DIR to a folder outside it");
    if (recover_part(keeping->folder, in_git, err) < 0 ||
        stack_open(stack, keeping->folder, true, err) < 0)
        return -1;
    if (diagnose_file_system(stack->folder, keeping->path, err) < 0)
        return with_fix(err, "set HUTCH_STATE_DIR to a folder on a local disk; in a container, "
                             "that is a volume");
    if (!stack->source || (!same(stack->source, source) && stack_is_empty(stack, err) == 1)) {
        stack->count = 0;
        stack->writable = false;
    }
    if (stack->count > 0 && !same(stack->source, source)) {
        fail(err, "overlay", "the workspace has changes to %s, which is no longer its %s",
             stack->source, in_git ? "git folder" : "workdir");
        return with_fix(err, "apply or discard them");
    }
    stack->source = source;
    if (stack->count == 0)
        return 0;
    /* Complete the baseline now: once mounted, an unrecorded path would count as new. */
    return complete_layer(keeping->folder, in_git, err) < 0
               ? -1
               : complete_table(keeping->folder, in_git, err);
}

static int prepare_kept(Kept *kept, Plan *plan, Mount *mount, const Facts *source,
                        const Keeping *keeping, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    bool in_git = mount->origin == FROM_GIT;
    if (open_stack(&stack, keeping, plan, mount->source, in_git, err) < 0)
        return -1;
    bool is_new = add_held_paths(&stack, plan) || !stack.writable;
    stack.only_held = false;
    if (stack.held.failed)
        return fail_memory(err);
    AUTO_CLOSE int holder = open_writable_layer(&stack, err);
    if (holder < 0)
        return -1;
    if (make_like(holder, LAYER_FILES, source) < 0 ||
        make_work_folder(holder, LAYER_WORK, source) < 0)
        return fail_errno(err, "make a layer in %s", keeping->path);
    if ((is_new && stack_save(&stack, false, err) < 0) ||
        baseline_begin(holder, time_now(), source, err) < 0)
        return -1;

    mount->layers = stack_describe(&stack, &plan->arena, keeping->path);
    if (!in_git)
        reserve_make(keeping->folder);
    *kept = (Kept){keeping->folder, watcher_start(keeping, in_git)};
    return 0;
}

static int prepare_git(Overlays *overlays, Plan *plan, Mount *mount, const Facts *source,
                       Keeping keeping, Error *err)
{
    if (git_store_open(keeping.folder, true, &overlays->git_store, err) < 0)
        return -1;
    keeping.path = path_join(&overlays->arena, keeping.path, GIT_STORE);
    keeping.folder = overlays->git_store;
    return prepare_kept(&overlays->git, plan, mount, source, &keeping, err);
}

static int inspect_source(const char *source, Facts *out, Error *err)
{
    AUTO_CLOSE int top = open_top(source);
    return top < 0 || facts_at(top, "", out) < 0 ? fail_errno(err, "open %s", source) : 0;
}

int overlays_add_held_layer(int store, const char *source, Error *err)
{
    Facts facts;
    if (inspect_source(source, &facts, err) < 0)
        return -1;
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_CLOSE int holder =
        stack_open(&stack, store, true, err) < 0 ? -1 : open_writable_layer(&stack, err);
    stack.source = source;
    stack.only_held = true;
    if (holder < 0 || stack_save(&stack, false, err) < 0)
        return -1;
    facts.mode |= S_IRWXU;
    int files = make_like(holder, LAYER_FILES, &facts) < 0
                    ? -1
                    : open_beneath(holder, LAYER_FILES, O_RDONLY | O_DIRECTORY);
    return files < 0 ? fail_errno(err, "make a layer") : files;
}

int overlays_seal_held_layer(int store, Time since, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_CLOSE int holder =
        stack_open(&stack, store, false, err) < 0 ? -1 : stack_holder(&stack, 0, err);
    if (holder < 0 || baseline_begin(holder, since ?: time_now(), &(Facts){0}, err) < 0 ||
        complete_layer(store, false, err) < 0)
        return -1;
    stack.writable = false;
    return stack_save(&stack, false, err);
}

static int prepare(Overlays *overlays, Plan *plan, Mount *mount, const Keeping *keeping, Error *err)
{
    Facts source;
    if (inspect_source(mount->source, &source, err) < 0 || diagnose_source(plan, mount, err) < 0)
        return -1;
    if (is_workdir(plan, mount))
        return prepare_kept(&overlays->workdir, plan, mount, &source, keeping, err);
    if (mount->origin == FROM_GIT && plan_keeps_changes(plan) && overlays->git_store < 0)
        return prepare_git(overlays, plan, mount, &source, *keeping, err);
    return mount->layers ? prepare_upper(overlays, plan, mount, &source, err) : 0;
}

static void overlays_release(Overlays **overlays)
{
    overlays_finish(*overlays);
}

Overlays *overlays_prepare(Plan *plan, const Keeping *keeping, Error *err)
{
    CLEANUP(overlays_release) Overlays *overlays = allocate(sizeof *overlays, err);
    if (!overlays)
        return NULL;
    *overlays = (Overlays){.workdir.store = -1, .git.store = -1, .git_store = -1};
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_OVERLAY && prepare(overlays, plan, mount, keeping, err) < 0)
            return NULL;
        if (mount->kind == MOUNT_IMAGE && keeping && !keeping->brief &&
            image_root_prepare_layers(plan, mount, keeping, err) < 0)
            return NULL;
        if (mount->flags & MOUNT_KEPT && keeping)
            cache_layer_prepare(plan, mount, keeping);
    }
    if (plan->arena.failed) {
        fail_memory(err);
        return NULL;
    }
    return TAKE(overlays);
}

static void finish_kept(const Kept *kept, bool in_git)
{
    watcher_stop(kept->watcher);
    Error ignored;
    if (kept->store >= 0)
        best_effort(complete_layer(kept->store, in_git, &ignored));
}

void overlays_finish(Overlays *overlays)
{
    if (!overlays)
        return;
    finish_kept(&overlays->workdir, false);
    finish_kept(&overlays->git, true);
    close_fd(&overlays->git_store);
    vec_each (upper, &overlays->uppers) {
        if (upper->lock >= 0)
            best_effort(tree_remove(upper->parent, upper->work));
        close_fd(&upper->lock);
        close_fd(&upper->parent);
    }
    vec_free(&overlays->uppers);
    arena_free(&overlays->arena);
    free(overlays);
}
