#include "backend/linux/view.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "backend/linux/guards.h"
#include "backend/linux/mount_tree.h"
#include "base/arena.h"
#include "base/io.h"
#include "base/path.h"
#include "init/overlay.h"

/* A mounted entry whose descendants may still follow. */
typedef struct {
    const Mount *mount;
    size_t index;
    int tree;
    bool seal; /* it is read-only, but not before the mount points in it are made */
} Holder;

typedef struct {
    const Setup *setup;
    Identity *identity;
    Standing *standing;
    int stock;
    int proc; /* made beforehand, or -1 */
    int proc_problem;
    int pts;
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
    if (mount->kind != MOUNT_WRITE && mount->kind != MOUNT_OVERLAY)
        return false;
    const Mount *end = mounts->items + mounts->count;
    for (const Mount *next = mount + 1; next < end && path_within(next->target, mount->target);
         next++)
        if (next->kind == MOUNT_PIN)
            return true;
    return false;
}

/* -1 unless the commands are strangers to whoever owns this. Failure is -2. */
static int idmap_for(Builder *builder, int source, Error *err)
{
    struct stat info;
    if (builder->identity->kind != AS_STRANGER)
        return -1;
    if (fstat(source, &info) < 0)
        return fail_errno(err, "find the owner of a folder") - 1;
    int idmap = identity_idmap(builder->identity, (Ids){info.st_uid, info.st_gid}, err);
    return idmap < 0 ? -2 : idmap;
}

static int open_source(const Mount *mount, Error *err)
{
    AUTO_CLOSE int source = place_open(AT_FDCWD, mount->source);
    struct stat info;
    if (source < 0 || fstat(source, &info) < 0)
        return fail_errno_as(err, "mount", "open %s", mount->source);
    if (S_ISLNK(info.st_mode))
        return fail(err, "mount", "%s has just been replaced by a symbolic link", mount->source);
    return take_fd(&source);
}

static uint64_t attributes_of(const Builder *builder, const Mount *mount)
{
    if (mount->kind != MOUNT_DEVICE)
        return mount->kind == MOUNT_READ ? MOUNT_TREE_READ_ONLY : MOUNT_TREE_WRITABLE;
    /* The host's root owns the node, and could change its mode. Others should be able to touch it.
     */
    return builder->identity->is_host_root ? MOUNT_ATTR_RDONLY : 0;
}

static int make_bind(Builder *builder, const Mount *mount, Error *err)
{
    AUTO_CLOSE int source = open_source(mount, err);
    if (source < 0)
        return -1;
    AUTO_CLOSE int tree = mount_tree_clone(source);
    uint64_t attributes = attributes_of(builder, mount);
    if (tree < 0 || (attributes && mount_tree_restrict(tree, attributes, true) < 0))
        return fail_errno_as(err, "binds", "bind %s", mount->source);
    int idmap = mount->flags & MOUNT_AS_OWNER ? idmap_for(builder, source, err) : -1;
    if (idmap < -1)
        return -1;
    if (idmap >= 0 && mount_tree_idmap(tree, idmap) < 0)
        return fail_errno_as(err, "idmap", "make an idmapped mount of %s", mount->source);
    return take_fd(&tree);
}

/* A guard on what its holder shows anyway is taken from there: it may be an overlay, or idmapped.
 */
static bool guards_its_holder(Builder *builder, const Mount *mount)
{
    if (mount->kind != MOUNT_READ || !(mount->flags & MOUNT_GUARD) || builder->holders.count == 0)
        return false;
    const Mount *above = holder(builder)->mount;
    return (mount_shows_host(above) || above->kind == MOUNT_OVERLAY) &&
           same(mount->source,
                path_move(&builder->arena, mount->target, above->target, above->source));
}

static int make_guard(int place, const Mount *mount, Error *err)
{
    AUTO_CLOSE int tree = mount_tree_clone(place);
    if (tree < 0 || mount_tree_restrict(tree, MOUNT_TREE_READ_ONLY, true) < 0)
        return fail_errno_as(err, "binds", "make %s read-only", mount->target);
    return take_fd(&tree);
}

static int make_overlay(Builder *builder, const Mount *mount, Error *err)
{
    AUTO_CLOSE int source = open_source(mount, err);
    int idmap = source < 0 ? -2 : idmap_for(builder, source, err);
    return idmap < -1 ? -1 : overlay_make(mount, builder->stock, idmap, err);
}

/* A new folder or generated file in the stock, as a tree. */
static int make_in_stock(Builder *builder, const Mount *mount)
{
    static unsigned serial;
    const char *name = arena_printf(&builder->arena, "%u", serial++);
    bool is_file = mount->kind == MOUNT_FILE;
    if ((is_file ? place_write(builder->stock, name, mount->source)
                 : mkdirat(builder->stock, name, 0755)) < 0)
        return -1;
    AUTO_CLOSE int tree = open_tree(builder->stock, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree < 0 || (is_file && mount_tree_restrict(tree, MOUNT_TREE_READ_ONLY, false) < 0)
               ? -1
               : take_fd(&tree);
}

int view_make_tmpfs(const Mount *mount)
{
    AUTO_ARENA Arena arena = {0};
    /* An inode takes memory too, and is not counted in the size. */
    const char *options[] = {
        "size",      arena_printf(&arena, "%" PRIu64, mount->size),
        "nr_inodes", arena_printf(&arena, "%" PRIu64, mount->size / KIB + 1024),
        "mode",      arena_printf(&arena, "%o", mount->mode),
        NULL};
    return arena.failed ? -1 : mount_tree_create("tmpfs", options, MOUNT_TREE_WRITABLE);
}

int view_make_proc(void)
{
    return mount_tree_create("proc", NULL, MOUNT_TREE_WRITABLE | MOUNT_ATTR_NOEXEC);
}

static int create_pts(void)
{
    static const char *const options[] = {"ptmxmode", "666", "mode", "620", "max", "256", NULL};
    return mount_tree_create("devpts", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
}

/* The kernel refuses a new /proc where a container has masked parts of the present one. */
static int make_proc(Builder *builder)
{
    builder->standing->without_proc = builder->proc < 0 && builder->proc_problem == EPERM;
    if (builder->standing->without_proc)
        return cover_make(builder->stock, true);
    errno = builder->proc_problem ?: EBADF;
    return take_fd(&builder->proc);
}

static int make_file_system(Builder *builder, const Mount *mount, Error *err)
{
    int tree = -1;
    if (mount->kind == MOUNT_TMPFS)
        tree = view_make_tmpfs(mount);
    else if (mount->kind == MOUNT_PTS)
        tree = builder->pts >= 0 ? take_fd(&builder->pts) : create_pts();
    else if (mount->kind == MOUNT_PROC)
        tree = make_proc(builder);
    else if (mount->kind == MOUNT_FILE || has_descendants(builder, mount))
        tree = make_in_stock(builder, mount);
    else
        tree = cover_make(builder->stock, mount->flags & MOUNT_IS_FOLDER);
    const char *code = mount->kind == MOUNT_PROC ? "procfs" : "binds";
    return tree < 0 ? fail_errno_as(err, code, "mount %s", mount->target) : tree;
}

static int make_tree(Builder *builder, const Mount *mount, int place, Error *err)
{
    if (guards_its_holder(builder, mount))
        return make_guard(place, mount, err);
    if (mount_shows_host(mount) || mount->kind == MOUNT_DEVICE)
        return make_bind(builder, mount, err);
    if (mount->kind == MOUNT_OVERLAY)
        return make_overlay(builder, mount, err);
    return make_file_system(builder, mount, err);
}

int view_protect_proc(int proc, int stock, bool stays_root)
{
    /* A user could write none of the last ones. The init's own folder is its first root's. */
    static const char *const read_only[] = {"sys", "sysrq-trigger", "irq",    "bus",  "1",
                                            "fs",  "acpi",          "asound", "scsi", "driver"};
    enum {
        FOR_ANYONE = 4
    };
    for (size_t i = 0; i < (stays_root ? COUNT(read_only) : FOR_ANYONE); i++) {
        AUTO_CLOSE int place = place_open(proc, read_only[i]);
        if (place < 0 ? errno != ENOENT : mount_tree_bind(place, place, MOUNT_ATTR_RDONLY) < 0)
            return -1;
    }
    AUTO_CLOSE int keys = place_open(proc, "keys");
    if (keys < 0)
        return errno == ENOENT ? 0 : -1;
    AUTO_CLOSE int cover = cover_make(stock, false);
    return cover < 0 ? -1 : mount_tree_attach(cover, keys);
}

static int protect_proc(const Builder *builder, int proc)
{
    const Identity *identity = builder->identity;
    /* A sandbox inside can mount a /proc of its own only while nothing covers a part of ours. */
    if (builder->setup->traits.allow_nesting && !identity->is_host_root)
        return 0;
    bool stays_root = identity->was_root && identity->kind == AS_CALLER;
    return view_protect_proc(proc, builder->stock, stays_root);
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

static int open_place(Builder *builder, const Mount *mount, Error *err)
{
    bool is_folder = (mount->flags & MOUNT_IS_FOLDER) || mount->kind == MOUNT_TMPFS ||
                     mount->kind == MOUNT_PROC || mount->kind == MOUNT_PTS;
    int place = -1;
    if (builder->holders.count == 0)
        place = place_make(builder->stock, "root", true);
    else if (is_ours(holder(builder)->mount))
        place = place_make(open_parent(builder, mount), path_name(mount->target), is_folder);
    else
        place = place_open(holder(builder)->tree, below_holder(builder, mount));
    return place < 0 ? fail_errno_as(err, "mount", "use %s as a mount point", mount->target)
                     : place;
}

static int add_mount(Builder *builder, const Mount *mount, size_t index, Error *err)
{
    AUTO_CLOSE int place = open_place(builder, mount, err);
    AUTO_CLOSE int tree = place < 0 ? -1 : make_tree(builder, mount, place, err);
    if (tree < 0)
        return -1;
    if (mount_tree_attach(tree, place) < 0)
        return fail_errno_as(err, "binds", "mount %s", mount->target);
    if (mount->kind == MOUNT_PROC && protect_proc(builder, tree) < 0)
        return fail_errno_as(err, "procfs", "protect parts of /proc");
    if (has_pins(builder, mount) && shadow_make(builder->stock, index, tree) < 0)
        return fail_errno_as(err, "binds", "prepare to pin paths in %s", mount->target);

    builder->has_bound |= mount_shows_host(mount) || mount->kind == MOUNT_DEVICE;
    bool seal = mount->kind == MOUNT_HIDE && has_descendants(builder, mount);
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
        shadow_pin(builder->stock, holder(builder)->index, below_holder(builder, mount)) < 0)
        return fail_errno_as(err, "mount", "pin %s", mount->target);
    return 0;
}

static int add(Builder *builder, const Mount *mount, size_t index, Error *err)
{
    if ((mount->flags & MOUNT_ABSENT) ||
        (builder->standing->without_proc && path_within(mount->target, "/proc")))
        return 0;
    if (mount->kind == MOUNT_PIN)
        return add_pin(builder, mount, err);
    bool in_ours = builder->holders.count > 0 && is_ours(holder(builder)->mount);
    if (in_ours && (mount->kind == MOUNT_LINK || mount->kind == MOUNT_FILE))
        return add_directly(builder, mount, err);
    /* In one of the host's folders, the host's own link is there already. */
    return mount->kind == MOUNT_LINK ? 0 : add_mount(builder, mount, index, err);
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

/* The stock goes over the host's /proc: that hides no source, since we never show that one. */
static int make_stock(Error *err)
{
    static const char *const options[] = {"mode", "755", NULL};
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno_as(err, "binds", "detach the mounts from the host's");
    AUTO_CLOSE int stock = mount_tree_create("tmpfs", options, MOUNT_TREE_WRITABLE);
    if (stock < 0 || move_mount(stock, "", AT_FDCWD, "/proc", MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno_as(err, "binds", "mount a tmpfs");
    return take_fd(&stock);
}

int view_prepare(Groundwork *groundwork, Error *err)
{
    *groundwork = (Groundwork){.stock = make_stock(err), .proc = -1, .pts = -1};
    if (groundwork->stock < 0)
        return -1;
    groundwork->pts = create_pts();
    return 0;
}

/* The stock becomes the namespace's root and the host's is dropped. Then ours goes on top of it. */
static int enter(Builder *builder, Error *err)
{
    const Holder *root = holder(builder);
    if (root->seal && mount_tree_restrict(root->tree, MOUNT_TREE_READ_ONLY, false) < 0)
        return fail_errno_as(err, "binds", "make the root read-only");
    if (fchdir(builder->stock) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || mount_tree_attach(root->tree, builder->stock) < 0 ||
        fchdir(root->tree) < 0 || chroot(".") < 0)
        return fail_errno_as(err, "binds", "change to the new root");
    return 0;
}

static void builder_free(Builder *builder)
{
    vec_each (entry, &builder->holders)
        close(entry->tree);
    vec_free(&builder->holders);
    close_fd(&builder->stock);
    close_fd(&builder->proc);
    close_fd(&builder->pts);
    close_fd(&builder->last_fd);
    arena_free(&builder->arena);
}

int view_build(const Setup *setup, Groundwork groundwork, Identity *identity, Standing *standing,
               Error *err)
{
    CLEANUP(builder_free)
    Builder builder = {.setup = setup,
                       .identity = identity,
                       .standing = standing,
                       .stock = groundwork.stock,
                       .proc = groundwork.proc,
                       .proc_problem = groundwork.proc_problem,
                       .pts = groundwork.pts,
                       .last_fd = -1};
    const Mounts *mounts = &setup->mounts;
    bool has_root = mounts->count > 0 && same(mounts->items[0].target, "/");
    if (!has_root && add_mount(&builder, &empty_root, 0, err) < 0)
        return -1;
    for (size_t index = 0; index < mounts->count; index++) {
        if (leave_holders(&builder, mounts->items[index].target, err) == 0 &&
            add(&builder, &mounts->items[index], index, err) == 0)
            continue;
        /* The fault of one path, which a sandbox may have arranged, must not lead to a weaker
         * backend. */
        if (builder.has_bound && same(err->code, "binds"))
            error_set_code(err, "mount");
        return -1;
    }
    if (builder.arena.failed)
        return fail_memory(err);
    if (leave_holders(&builder, "/", err) < 0 || enter(&builder, err) < 0)
        return -1;
    return take_fd(&builder.stock);
}
