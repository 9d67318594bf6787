#include "helper/walls/linux/view.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "base/path.h"
#include "helper/walls/linux/guards.h"
#include "helper/walls/linux/held.h"
#include "helper/walls/linux/image_root.h"
#include "helper/walls/linux/mount_tree.h"

/* A mounted entry whose descendants may still follow. */
typedef struct {
    const Mount *mount;
    size_t index;
    int tree;
    bool seal; /* it is read-only, but not before the mount points in it are made */
} Holder;

typedef struct {
    const Setup *setup;
    Maker maker;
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
    return builder->maker.base_mounts.stock;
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
    const Mounts *mounts = &builder->setup->mounts;
    return mount == &empty_root || (mount + 1 < mounts->items + mounts->count &&
                                    path_within(mount[1].target, mount->target));
}

static bool has_pins(const Builder *builder, const Mount *mount)
{
    const Mounts *mounts = &builder->setup->mounts;
    if (!mount_is_writable(mount))
        return false;
    const Mount *end = mounts->items + mounts->count;
    for (const Mount *next = mount + 1; next < end && path_within(next->target, mount->target);
         next++)
        if (next->kind == MOUNT_PIN &&
            (mount_has_source(mount) && !is_ours(mount)) == !!(next->flags & MOUNT_ON_HOST))
            return true;
    return false;
}

static int protect_proc(const Builder *builder, int proc)
{
    const Identity *identity = builder->maker.identity;
    /* A sandbox inside can mount a /proc of its own only while nothing covers a part of ours. */
    if (builder->setup->traits.allow_nesting && !identity->is_host_root)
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
    if (builder->holders.count == 0)
        return (Point){place_make(stock(builder), "root", true), ""};
    const Mount *above = holder(builder)->mount;
    /* A cache's upper layer may lack the mount point, and so does a tmpfs in its place. */
    if (above->flags & MOUNT_CACHE)
        return (Point){place_make(holder(builder)->tree, below_holder(builder, mount), is_folder),
                       ""};
    if (above->kind == MOUNT_IMAGE)
        return (Point){image_root_open_point(holder(builder)->tree, mount->target + 1, is_folder),
                       ""};
    if (!is_ours(above))
        return (Point){place_open(holder(builder)->tree, below_holder(builder, mount)), ""};
    int parent = open_parent(builder, mount);
    const char *name = path_name(mount->target);
    /* Nobody else can reach a folder that this launch has made, so mounting by name is safe. */
    if (parent >= 0 && !(above->flags & MOUNT_OURS) && place_create(parent, name, is_folder) == 0)
        return (Point){parent, name};
    return (Point){place_make(parent, name, is_folder), ""};
}

static int make_private_copy(const Builder *builder, const Mount *mount)
{
    HeldStore store = {stock(builder), &builder->setup->mounts, builder->setup->traits.single};
    return held_make_tree(&store, mount, holder(builder)->tree, below_holder(builder, mount));
}

static bool is_in_image(const Builder *builder)
{
    return builder->holders.count > 0 && holder(builder)->mount->kind == MOUNT_IMAGE;
}

static int check_point(const Builder *builder, const Mount *mount, Point point, Error *err)
{
    if (is_in_image(builder))
        return image_root_fit((Mount *)mount, point.fd, err);
    return point.fd < 0 ? fail_errno_as(err, "mount", "use %s as a mount point", mount->target) : 0;
}

static int add_mount(Builder *builder, const Mount *mount, size_t index, Error *err)
{
    CLEANUP(point_close) Point point = make_point(builder, mount);
    if (check_point(builder, mount, point, err) < 0)
        return -1;
    Spot spot = {.place = *point.name ? -1 : point.fd,
                 .holder = builder->holders.count > 0 ? holder(builder)->mount : NULL,
                 .has_descendants = has_descendants(builder, mount)};
    /* Where no private copy can be made, a held path is read-only. */
    AUTO_CLOSE int tree = mount->flags & MOUNT_HELD ? make_private_copy(builder, mount) : -1;
    if (tree < 0 && (tree = view_make_tree(&builder->maker, mount, spot, err)) < 0)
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
    if (parent >= 0 && (holder(builder)->mount->flags & (MOUNT_OURS | MOUNT_CACHE)))
        unlinkat(parent, name, 0);
    if (parent < 0 || (mount->kind == MOUNT_LINK ? place_link(parent, name, mount->source)
                                                 : place_write(parent, name, mount->source,
                                                               mount_source_size(mount))) < 0)
        return fail_errno_as(err, "mount", "create %s inside", mount->target);
    return 0;
}

static int add_pin(Builder *builder, const Mount *mount, Error *err)
{
    if (!(mount->flags & MOUNT_ON_HOST)) {
        CLEANUP(point_close) Point point = make_point(builder, mount);
        if (check_point(builder, mount, point, err) < 0)
            return -1;
    }
    if (has_pins(builder, holder(builder)->mount) &&
        shadow_pin(stock(builder), holder(builder)->index, below_holder(builder, mount)) < 0)
        return fail_errno_as(err, "mount", "pin %s", mount->target);
    return 0;
}

static int add(Builder *builder, const Mount *mount, size_t index, Error *err)
{
    if ((mount->flags & MOUNT_ABSENT) ||
        (builder->maker.enforcement->without_proc && path_within(mount->target, "/proc")))
        return 0;
    if (mount->kind == MOUNT_PIN)
        return add_pin(builder, mount, err);
    if (is_in_image(builder) && (mount->kind == MOUNT_FILE || mount->kind == MOUNT_LINK))
        return 0; /* image_root_prepare has made it */
    bool in_ours = builder->holders.count > 0 && is_ours(holder(builder)->mount);
    bool in_cache = builder->holders.count > 0 && holder(builder)->mount->flags & MOUNT_CACHE &&
                    !(holder(builder)->mount->flags & MOUNT_OR_READ_ONLY);
    if ((in_ours && mount->kind == MOUNT_LINK) ||
        (mount->kind == MOUNT_FILE && (in_ours || (in_cache && !(mount->flags & MOUNT_GUARD)))))
        return add_directly(builder, mount, err);
    /* In one of the host's folders, the host's own link is there already. */
    return mount->kind == MOUNT_LINK ? 0 : add_mount(builder, mount, index, err);
}

static bool has_vanished(const Mount *mount, const Error *err)
{
    return mount->flags & MOUNT_MAY_VANISH && err->errnum == ENOENT;
}

/* Finishes the holders that nothing more can go into. The root is left for the end. */
static int leave_holders(Builder *builder, const char *next_target, Error *err)
{
    while (builder->holders.count > 1 &&
           !path_within(next_target, holder(builder)->mount->target)) {
        Holder done = *holder(builder);
        builder->holders.count--;
        AUTO_CLOSE int tree = done.tree;
        if (done.seal && mount_tree_restrict(tree, MOUNT_TREE_READ_ONLY, false) < 0)
            return fail_errno_as(err, "binds", "make %s read-only", done.mount->target);
    }
    return 0;
}

/* pivot_root into the stock and detach the host's root. Then mount the view on it and chroot. */
static int enter(Builder *builder, Error *err)
{
    const Holder *root = holder(builder);
    if (root->seal && mount_tree_restrict(root->tree, MOUNT_TREE_READ_ONLY, false) < 0)
        return fail_errno_as(err, "binds", "make the root read-only");
    if (fchdir(stock(builder)) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || mount_tree_attach(root->tree, stock(builder)) < 0 ||
        fchdir(root->tree) < 0 || chroot(".") < 0)
        return fail_errno_as(err, "binds", "change to the new root");
    return 0;
}

static void builder_free(Builder *builder)
{
    vec_each (entry, &builder->holders)
        close(entry->tree);
    vec_free(&builder->holders);
    base_mounts_close(&builder->maker.base_mounts);
    close_fd(&builder->last_fd);
    arena_free(&builder->arena);
}

int view_build(const Setup *setup, Maker maker, Error *err)
{
    CLEANUP(builder_free)
    Builder builder = {.setup = setup, .maker = maker, .last_fd = -1};
    builder.maker.arena = &builder.arena;
    const Mounts *mounts = &setup->mounts;
    bool has_root = mounts->count > 0 && same(mounts->items[0].target, "/");
    if (!has_root && add_mount(&builder, &empty_root, 0, err) < 0)
        return -1;
    for (size_t index = 0; index < mounts->count; index++) {
        const Mount *mount = &mounts->items[index];
        if (leave_holders(&builder, mount->target, err) == 0 &&
            (add(&builder, mount, index, err) == 0 || has_vanished(mount, err)))
            continue;
        /*
         * Once a bind has worked, a failure is about one path, which a sandbox could have arranged.
         * It gets a code that does not lead to a weaker backend.
         */
        if (builder.has_bound && same(err->code, "binds"))
            error_set_code(err, "mount");
        return -1;
    }
    if (builder.arena.failed)
        return fail_memory(err);
    if (leave_holders(&builder, "/", err) < 0 || enter(&builder, err) < 0)
        return -1;
    return take_fd(&builder.maker.base_mounts.stock);
}
