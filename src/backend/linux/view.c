#include "backend/linux/view.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "backend/linux/guards.h"
#include "backend/linux/mount_tree.h"
#include "base/arena.h"
#include "base/path.h"

/* A mounted entry whose descendants may still follow. */
typedef struct {
    const Mount *mount;
    size_t index;
    int tree;
    bool seal; /* it is read-only, but not before the mount points in it are made */
} Holder;

typedef struct {
    const Mounts *mounts;
    Maker *maker;
    VEC(Holder) holders; /* from the root down */
    bool has_bound;      /* one of the host's paths, so binds work here */
    Arena arena;
    /* Neighbours in the order mostly share a folder, which is then opened only once. */
    const char *last_folder;
    int last_fd;
} Builder;

static const Mount empty_root = {.kind = MOUNT_HIDE, .flags = MOUNT_IS_FOLDER, .target = "/"};

static Holder *holder(const Builder *builder)
{
    return &builder->holders.items[builder->holders.count - 1];
}

static int stock(const Builder *builder)
{
    return builder->maker->groundwork.stock;
}

static bool is_ours(const Mount *mount)
{
    return mount->kind == MOUNT_HIDE || mount->kind == MOUNT_TMPFS || (mount->flags & MOUNT_OURS);
}

static const char *below_holder(const Builder *builder, const Mount *mount)
{
    return path_below(mount->target, holder(builder)->mount->target);
}

/* Whether the entry after this one lies beneath it. */
static bool has_descendants(const Builder *builder, const Mount *mount)
{
    const Mounts *mounts = builder->mounts;
    return mount + 1 < mounts->items + mounts->count && path_within(mount[1].target, mount->target);
}

static bool has_pins(const Builder *builder, const Mount *mount)
{
    const Mounts *mounts = builder->mounts;
    if (mount->kind != MOUNT_WRITE && mount->kind != MOUNT_OVERLAY)
        return false;
    const Mount *end = mounts->items + mounts->count;
    for (const Mount *next = mount + 1; next < end && path_within(next->target, mount->target);
         next++)
        if (next->kind == MOUNT_PIN)
            return true;
    return false;
}

static int protect_proc(const Builder *builder, int proc)
{
    const Identity *identity = builder->maker->identity;
    /* A sandbox inside can mount a /proc of its own only while nothing covers a part of ours. */
    if (builder->maker->allows_nesting && !identity->is_host_root)
        return 0;
    bool stays_root = identity->was_root && identity->kind == AS_CALLER;
    return view_protect_proc(proc, stock(builder), stays_root);
}

/* The folder, in a holder of ours, that is to hold an entry. It stays the Builder's. */
static int open_parent(Builder *builder, const Mount *mount)
{
    const char *folder = path_parent(&builder->arena, mount->target);
    if (same(folder, holder(builder)->mount->target))
        return holder(builder)->tree;
    if (builder->last_fd < 0 || !same(folder, builder->last_folder)) {
        const char *name = NULL;
        close_fd(&builder->last_fd);
        builder->last_fd =
            place_make_parent(holder(builder)->tree, below_holder(builder, mount), &name);
        builder->last_folder = folder;
    }
    return builder->last_fd;
}

/* A mount point: a name in a folder, or with the name "" the descriptor itself. */
typedef struct {
    int fd;
    const char *name;
} Point;

static void point_close(Point *point)
{
    if (!*point->name)
        close_fd(&point->fd);
}

static Point make_point(Builder *builder, const Mount *mount)
{
    bool is_folder = (mount->flags & MOUNT_IS_FOLDER) || mount->kind == MOUNT_TMPFS ||
                     mount->kind == MOUNT_PROC || mount->kind == MOUNT_PTS;
    if (same(mount->target, "/"))
        return (Point){fcntl(holder(builder)->tree, F_DUPFD_CLOEXEC, 0), ""};
    const Mount *above = holder(builder)->mount;
    if (!is_ours(above))
        return (Point){place_open(holder(builder)->tree, below_holder(builder, mount)), ""};
    int parent = open_parent(builder, mount);
    const char *name = path_name(mount->target);
    /* In a folder that this launch has made, nobody can change what a name stands for. */
    if (parent >= 0 && !(above->flags & MOUNT_OURS) && place_create(parent, name, is_folder) == 0)
        return (Point){parent, name};
    return (Point){place_make(parent, name, is_folder), ""};
}

static int add_mount(Builder *builder, const Mount *mount, size_t index, Error *err)
{
    CLEANUP(point_close) Point point = make_point(builder, mount);
    if (point.fd < 0)
        return fail_errno_as(err, "mount", "use %s as a mount point", mount->target);
    Spot spot = {.place = *point.name ? -1 : point.fd,
                 .holder = holder(builder)->mount,
                 .index = index,
                 .has_descendants = has_descendants(builder, mount)};
    AUTO_CLOSE int tree = view_make_tree(builder->maker, mount, spot, err);
    if (tree < 0)
        return -1;
    if (mount_tree_attach_at(tree, point.fd, point.name) < 0)
        return fail_errno_as(err, "binds", "mount %s", mount->target);
    if (mount->kind == MOUNT_PROC && protect_proc(builder, tree) < 0)
        return fail_errno_as(err, "procfs", "protect parts of /proc");
    if (has_pins(builder, mount) && shadow_make(stock(builder), index, tree) < 0)
        return fail_errno_as(err, "binds", "prepare to pin paths in %s", mount->target);

    builder->has_bound |= mount_shows_host(mount) || mount->kind == MOUNT_DEVICE;
    bool seal = mount->kind == MOUNT_HIDE && spot.has_descendants;
    if (!vec_push(&builder->holders, (Holder){mount, index, tree, seal}))
        return fail_memory(err);
    take_fd(&tree);
    return 0;
}

/* A link or a generated file in a folder of ours needs no mount. */
static int add_directly(Builder *builder, const Mount *mount, Error *err)
{
    const char *name = path_name(mount->target);
    int parent = open_parent(builder, mount);
    if (parent >= 0 && (holder(builder)->mount->flags & MOUNT_OURS))
        unlinkat(parent, name, 0);
    if (parent < 0 || (mount->kind == MOUNT_LINK ? symlinkat(mount->source, parent, name)
                                                 : place_write(parent, name, mount->source)) < 0)
        return fail_errno_as(err, "mount", "create %s inside", mount->target);
    return 0;
}

static int add_pin(Builder *builder, const Mount *mount, Error *err)
{
    if (has_pins(builder, holder(builder)->mount) &&
        shadow_pin(stock(builder), holder(builder)->index, below_holder(builder, mount)) < 0)
        return fail_errno_as(err, "mount", "pin %s", mount->target);
    return 0;
}

static int add(Builder *builder, const Mount *mount, size_t index, Error *err)
{
    if ((mount->flags & MOUNT_ABSENT) ||
        (builder->maker->standing->without_proc && path_within(mount->target, "/proc")))
        return 0;
    if (mount->kind == MOUNT_PIN)
        return add_pin(builder, mount, err);
    if (is_ours(holder(builder)->mount) && (mount->kind == MOUNT_LINK || mount->kind == MOUNT_FILE))
        return add_directly(builder, mount, err);
    /* In one of the host's folders, the host's own link is there already. */
    return mount->kind == MOUNT_LINK ? 0 : add_mount(builder, mount, index, err);
}

/* Finishes the holders that nothing more can go into. A root is left for view_enter. */
static int leave_holders(Builder *builder, const char *next_target, Error *err)
{
    while (!path_within(next_target, holder(builder)->mount->target)) {
        Holder done = *holder(builder);
        builder->holders.count--;
        AUTO_CLOSE int tree = done.tree;
        if (done.seal && mount_tree_restrict(tree, MOUNT_TREE_READ_ONLY, false) < 0)
            return fail_errno_as(err, "binds", "make %s read-only", done.mount->target);
    }
    return 0;
}

static const Mount *root_of(const Mounts *mounts)
{
    return mounts->count > 0 && same(mounts->items[0].target, "/") ? mounts->items : &empty_root;
}

static bool is_in_etc(const Mount *mount)
{
    return path_within(mount->target, "/etc");
}

/* Only the builder can make an idmap, or pin. */
static bool etc_stands_apart(const Mounts *mounts)
{
    vec_each (mount, mounts)
        if (is_in_etc(mount) && (mount_is_writable(mount) || (mount->flags & MOUNT_AS_OWNER)))
            return false;
    return root_of(mounts) == &empty_root;
}

static int add_part(Builder *builder, ViewPart part, Error *err)
{
    bool is_split = etc_stands_apart(builder->mounts);
    for (size_t index = 0; index < builder->mounts->count; index++) {
        const Mount *mount = &builder->mounts->items[index];
        if (part != (is_split && is_in_etc(mount) ? VIEW_ETC : VIEW_REST))
            continue;
        if (leave_holders(builder, mount->target, err) < 0 || add(builder, mount, index, err) < 0)
            return -1;
    }
    return builder->arena.failed ? fail_memory(err) : leave_holders(builder, "/", err);
}

static void builder_free(Builder *builder)
{
    vec_each (entry, &builder->holders)
        close_fd(&entry->tree);
    vec_free(&builder->holders);
    close_fd(&builder->last_fd);
    arena_free(&builder->arena);
}

int view_fill(const Mounts *mounts, ViewPart part, Maker *maker, int *root, Error *err)
{
    /* Whether binds work on this host at all is for the other part to find. */
    CLEANUP(builder_free)
    Builder builder = {
        .mounts = mounts, .maker = maker, .has_bound = part == VIEW_ETC, .last_fd = -1};
    if (!vec_push(&builder.holders, (Holder){.mount = &empty_root, .tree = *root}))
        return fail_memory(err);
    take_fd(root);
    mode_t mask = umask(0);
    int result = add_part(&builder, part, err);
    umask(mask);
    *root = take_fd(&holder(&builder)->tree);
    /* The fault of one path, which a sandbox may have arranged, must not lead to a weaker backend.
     */
    if (result < 0 && builder.has_bound && same(err->code, "binds"))
        error_set_code(err, "mount");
    return result;
}

int view_make_root(int stock, Error *err)
{
    AUTO_CLOSE int place = place_make(stock, "root", true);
    AUTO_CLOSE int root = place < 0 ? -1 : mount_tree_clone(place);
    if (root < 0 || mount_tree_attach(root, place) < 0)
        return fail_errno_as(err, "binds", "mount /");
    return take_fd(&root);
}

/* The stock becomes the namespace's root and the host's is dropped. Then ours goes on top of it. */
int view_enter(const Mounts *mounts, int stock, int root, Error *err)
{
    if (root_of(mounts)->kind == MOUNT_HIDE &&
        mount_tree_restrict(root, MOUNT_TREE_READ_ONLY, false) < 0)
        return fail_errno_as(err, "binds", "make the root read-only");
    if (fchdir(stock) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || mount_tree_attach(root, stock) < 0 || fchdir(root) < 0 ||
        chroot(".") < 0)
        return fail_errno_as(err, "binds", "change to the new root");
    return 0;
}
