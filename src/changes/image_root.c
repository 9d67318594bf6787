#include "changes/image_root.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "base/path.h"
#include "policy/image/image.h"
#include "sandbox/privileged.h"

/* In ROOT_STORE. An overlay that is only read needs two layers, and a place to be mounted. */
#define EMPTY "empty"
/* A link whose text names the subordinate ids that the root has been used with. */
#define USED_IDS ROOT_STORE "/ids"

bool store_has_image(int store)
{
    return faccessat(store, IMAGE_PINNED, F_OK, 0) == 0;
}

bool image_root_is_for_tools(const char *path)
{
    return path_within(path, "tmp/.hutch") || path_within(path, "var/tmp/.hutch");
}

static int open_stack(Stack *stack, int store, bool create, Error *err)
{
    AUTO_CLOSE int side = -1;
    if (side_store_open(store, ROOT_STORE, create, &side, err) < 0)
        return -1;
    return side < 0 ? 0 : stack_open(stack, side, create, err);
}

int image_root_is_unchanged(int store, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    return open_stack(&stack, store, false, err) < 0 ? -1 : stack_is_empty(&stack, err);
}

/* Returns its holder. */
static int add_writable_layer(Stack *stack, Error *err)
{
    if (stack->count == LAYERS_MAX)
        return fail(err, "damaged", "the workspace has too many layers");
    StackLayer layer;
    AUTO_CLOSE int holder = stack_new_layer(stack, &layer, err);
    if (holder < 0)
        return -1;
    if (mkdirat(holder, LAYER_FILES, 0700) < 0 || fchmodat(holder, LAYER_FILES, 0755, 0) < 0)
        return fail_errno(err, "make a layer for the root");
    stack_push(stack, layer);
    stack->writable = true;
    stack->source = "/";
    return stack_save(stack, false, err) < 0 ? -1 : take_fd(&holder);
}

/* With other ids, its users' files would be out of reach, and what it wrote would lose its owners.
 */
static int check_same_ids(Plan *plan, int store, Error *err)
{
    char used[64] = "";
    const char *now = plan->subids.uid ? image_owned_name(&plan->arena, plan->subids) : "";
    if (readlinkat(store, USED_IDS, used, sizeof used - 1) < 0 && *now)
        best_effort(symlinkat(now, store, USED_IDS));
    if (plan->arena.failed)
        return fail_memory(err);
    if (!*used || same(used, now))
        return 0;
    fail(err, "subids", "the workspace's files belong to subordinate ids that you now lack");
    return with_fix(err, "check /etc/subuid and /etc/subgid, and that hutch does not run with "
                         "no_new_privs or under another primary group");
}

int image_root_prepare_layers(Plan *plan, Mount *root, const Keeping *keeping, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (open_stack(&stack, keeping->folder, true, err) < 0 ||
        check_same_ids(plan, keeping->folder, err) < 0)
        return -1;
    AUTO_CLOSE int holder =
        stack.writable ? stack_holder(&stack, 0, err) : add_writable_layer(&stack, err);
    /* overlayfs refuses a work folder that a volatile mount has used. */
    if (holder < 0 || privileged_remove(holder, LAYER_WORK, err) < 0)
        return -1;
    if (mkdirat(holder, LAYER_WORK, 0700) < 0)
        return fail_errno(err, "make a layer in %s", keeping->path);
    root->layers =
        stack_describe(&stack, &plan->arena, path_join(&plan->arena, keeping->path, ROOT_STORE));
    return 0;
}

/* Descriptors have short names, so that all layers fit the one page of mount(2)'s options. */
static int list_lower(Buf *option, const char *state, const Image *image, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    for (size_t i = image->layer_count; i-- > 0;) {
        const char *path = arena_printf(&arena, "%s/" IMAGE_LAYERS "/%s/" IMAGE_LAYER_ROOT, state,
                                        image->layers[i]);
        int layer = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (layer < 0)
            return fail_errno_as(err, "no_image", "open a layer of the image %.200s", image->name);
        buf_printf(option, "%d:", layer);
    }
    return 0;
}

/* Returns the top of the image, whose layers stay open. */
static int mount_image(const char *state, int store, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf lower = {0};
    Image image;
    AUTO_JSON json_t *record = image_load(store, IMAGE_PINNED, err);
    if (!record || image_read(record, &arena, &image, err) < 0)
        return -1;
    /* The current folder moves into the new namespace, and descriptors do not. */
    if (fchdir(store) < 0 || unshare(CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        (mkdir(ROOT_STORE "/" EMPTY, 0755) < 0 && errno != EEXIST))
        return fail_errno(err, "make a place to mount the image");
    AUTO_CLOSE int side = open(ROOT_STORE, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (list_lower(&lower, state, &image, err) < 0)
        return -1;
    const char *place = arena_printf(&arena, "%d/" EMPTY, side);
    const char *settings = arena_printf(&arena, "userxattr,lowerdir=%s%s", buf_text(&lower), place);
    if (chdir("/proc/self/fd") < 0 ||
        mount("overlay", place, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV, settings) < 0)
        return fail_errno_as(err, "overlay", "mount the image %.200s", image.name);
    int top = openat(side, EMPTY, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return top < 0 || chdir("/") < 0 ? fail_errno(err, "open the image") : top;
}

int image_root_scan(Changes *changes, const char *state, int store, Error *err)
{
    changes->store = store;
    changes->is_private = true;
    Stack *stack = &changes->stack;
    if (open_stack(stack, store, false, err) < 0)
        return -1;
    stack->source = "/";
    if (stack->count == 0)
        return 0;
    if ((changes->host = mount_image(state, store, err)) < 0 ||
        stack_layers(stack, stack->count, &changes->layers, err) < 0 ||
        changes_scan_layers(changes, err) < 0)
        return -1;
    size_t kept = 0;
    vec_each (change, &changes->list)
        if (!image_root_is_for_tools(change->path))
            changes->list.items[kept++] = *change;
    changes->list.count = kept;
    return 0;
}

int image_root_delegate(SnapshotStep step, const Workdir *workdir, const char *tag, int new_store,
                        Error *err)
{
    /* Each place has a descriptor, and the request says which of them count. */
    int store = workdir->store;
    int fds[] = {store, workdir->pause < 0 ? store : workdir->pause,
                 new_store < 0 ? store : new_store};
    json_t *request = json_pack("{ss si sb so* so*}", "do", "snapshot", "step", step, "paused",
                                workdir->pause >= 0, "tag", tag ? json_exact(tag) : NULL, "source",
                                workdir->source ? json_exact(workdir->source) : NULL);
    AUTO_JSON json_t *done = privileged_ask(&(PrivilegedCall){request, fds, COUNT(fds)}, err);
    return done ? 0 : -1;
}

int image_root_serve(const json_t *request, const int *fds, Error *err)
{
    AUTO_BUF Buf source = {0};
    AUTO_BUF Buf text = {0};
    Workdir workdir = {.store = fds[0], .pause = json_get_flag(request, "paused") ? fds[1] : -1};
    if (json_add_exact(&source, json_object_get(request, "source")))
        workdir.source = buf_text(&source);
    const char *tag =
        json_add_exact(&text, json_object_get(request, "tag")) ? buf_text(&text) : NULL;
    SnapshotStep step = (SnapshotStep)json_get_integer(request, "step");
    if (step == STEP_FORK)
        return snapshot_fork(&workdir, tag, fds[2], err);
    if (step == STEP_RESTORE)
        return snapshot_restore(&workdir, tag, err);
    if (step == STEP_DELETE)
        return snapshot_delete(&workdir, tag, err);
    return snapshot_take(&workdir, tag, step == STEP_REPLACE, err);
}
