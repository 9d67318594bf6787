#include "helper/walls/linux/view_parts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/path.h"
#include "helper/init/overlay.h"
#include "helper/walls/linux/guards.h"
#include "helper/walls/linux/image_root.h"
#include "helper/walls/linux/mount_tree.h"

/* The idmap for this folder's owner; -1 if none is needed, and -2 after a failure. */
static int idmap_for(Maker *maker, int source, Error *err)
{
    struct stat info;
    if (maker->identity->kind != AS_STRANGER)
        return -1;
    if (fstat(source, &info) < 0)
        return fail_errno(err, "find the owner of a folder") - 1;
    int idmap = identity_idmap(maker->identity, (Ids){info.st_uid, info.st_gid}, err);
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

static uint64_t attributes_of(const Maker *maker, const Mount *mount)
{
    if (mount->kind != MOUNT_DEVICE)
        return mount->kind == MOUNT_READ ? MOUNT_TREE_READ_ONLY : MOUNT_TREE_WRITABLE;
    /*
     * Real root could chmod the host's node. For others it stays writable, so that `touch` works.
     */
    return maker->identity->is_host_root ? MOUNT_ATTR_RDONLY : 0;
}

static int make_bind(Maker *maker, const Mount *mount, Error *err)
{
    AUTO_CLOSE int source = open_source(mount, err);
    if (source < 0)
        return -1;
    AUTO_CLOSE int tree = mount_tree_clone(source);
    uint64_t attributes = attributes_of(maker, mount);
    if (tree < 0 || (attributes && mount_tree_restrict(tree, attributes, true) < 0))
        return fail_errno_as(err, "binds", "bind %s", mount->source);
    int idmap = mount->flags & MOUNT_AS_OWNER ? idmap_for(maker, source, err) : -1;
    if (idmap < -1)
        return -1;
    if (idmap >= 0 && mount_tree_idmap(tree, idmap) < 0)
        return fail_errno_as(err, "idmap", "make an idmapped mount of %s", mount->source);
    return take_fd(&tree);
}

/* Such a guard is cloned from the mount above it, which may be an overlay or idmapped. */
static bool guards_its_holder(Maker *maker, const Mount *mount, const Mount *above)
{
    if (mount->kind != MOUNT_READ || !(mount->flags & MOUNT_GUARD) || !above)
        return false;
    return (mount_shows_host(above) || above->kind == MOUNT_OVERLAY) &&
           same(mount->source,
                path_move(maker->arena, mount->target, above->target, above->source));
}

static int make_guard(int place, const Mount *mount, Error *err)
{
    AUTO_CLOSE int tree = mount_tree_clone(place);
    if (tree < 0 || mount_tree_restrict(tree, MOUNT_TREE_READ_ONLY, true) < 0)
        return fail_errno_as(err, "binds", "make %s read-only", mount->target);
    return take_fd(&tree);
}

static int make_overlay(Maker *maker, const Mount *mount, Error *err)
{
    AUTO_CLOSE int source = open_source(mount, err);
    int idmap = source < 0 ? -2 : idmap_for(maker, source, err);
    return idmap < -1 ? -1 : overlay_make(mount, maker->base_mounts.stock, idmap, err);
}

static int make_image(Maker *maker, const Mount *mount, Error *err)
{
    int stock = maker->base_mounts.stock;
    if (image_root_prepare(stock, &maker->setup->mounts) < 0)
        return fail_errno_as(err, "mount", "make the mount points for the image");
    const Identity *identity = maker->identity;
    int idmap = identity->kind == AS_STRANGER ? identity->idmaps.items[0].namespace : -1;
    return overlay_make(mount, stock, idmap, err);
}

/* A new folder in the stock, as a tree. */
static int make_in_stock(Maker *maker)
{
    static unsigned serial;
    const char *name = arena_printf(maker->arena, "%u", serial++);
    if (mkdirat(maker->base_mounts.stock, name, 0755) < 0)
        return -1;
    return open_tree(maker->base_mounts.stock, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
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

/* In a user namespace, a new /proc must have the same atime flags as the host's, so try each. */
int view_make_proc(void)
{
    static const unsigned times[] = {MOUNT_ATTR_RELATIME, MOUNT_ATTR_NOATIME,
                                     MOUNT_ATTR_STRICTATIME};
    for (size_t i = 0; i < 2 * COUNT(times); i++) {
        unsigned attributes = times[i / 2] | (i % 2 ? MOUNT_ATTR_NODIRATIME : 0);
        int proc =
            mount_tree_create("proc", NULL, MOUNT_TREE_WRITABLE | MOUNT_ATTR_NOEXEC | attributes);
        if (proc >= 0 || errno != EPERM)
            return proc;
    }
    return -1;
}

static int create_pts(void)
{
    static const char *const options[] = {"ptmxmode", "666", "mode", "620", "max", "256", NULL};
    return mount_tree_create("devpts", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
}

static int take_proc(Maker *maker)
{
    BaseMounts *base_mounts = &maker->base_mounts;
    /* The kernel refuses a new /proc where a container has masked parts of the present one. */
    maker->enforcement->without_proc = base_mounts->proc_errno == EPERM;
    if (maker->enforcement->without_proc)
        return cover_make(base_mounts->stock, true);
    errno = base_mounts->proc_errno ?: EBADF;
    return take_fd(&base_mounts->proc);
}

static int make_file_system(Maker *maker, const Mount *mount, Spot spot, Error *err)
{
    int tree = -1;
    if (mount->kind == MOUNT_TMPFS)
        tree = view_make_tmpfs(mount);
    else if (mount->kind == MOUNT_PTS)
        tree = maker->base_mounts.pts >= 0 ? take_fd(&maker->base_mounts.pts) : create_pts();
    else if (mount->kind == MOUNT_PROC)
        tree = take_proc(maker);
    else if (mount->kind == MOUNT_FILE)
        tree = file_cover_make(maker->base_mounts.stock, mount);
    else if (spot.has_descendants)
        tree = make_in_stock(maker);
    else
        tree = cover_make(maker->base_mounts.stock, mount->flags & MOUNT_IS_FOLDER);
    const char *code = mount->kind == MOUNT_PROC ? "procfs" : "binds";
    return tree < 0 ? fail_errno_as(err, code, "mount %s", mount->target) : tree;
}

/* A cache is not worth a failed launch: an old kernel or a mount beneath it rules out an overlay.
 */
static int make_cache(Maker *maker, const Mount *mount, Error *err)
{
    Error ignored;
    int tree = make_overlay(maker, mount, &ignored);
    if (tree < 0 && mount->flags & MOUNT_OR_READ_ONLY)
        tree = make_bind(maker, mount, &ignored);
    if (tree < 0)
        tree = view_make_tmpfs(&(Mount){.size = mount->size, .mode = 0700});
    return tree < 0 ? fail_errno_as(err, "binds", "mount %s", mount->target) : tree;
}

int view_make_tree(Maker *maker, const Mount *mount, Spot spot, Error *err)
{
    if (mount->flags & MOUNT_CACHE)
        return make_cache(maker, mount, err);
    if (guards_its_holder(maker, mount, spot.holder))
        return make_guard(spot.place, mount, err);
    if (mount_shows_host(mount) || mount->kind == MOUNT_DEVICE)
        return make_bind(maker, mount, err);
    if (mount->kind == MOUNT_OVERLAY)
        return make_overlay(maker, mount, err);
    if (mount->kind == MOUNT_IMAGE)
        return make_image(maker, mount, err);
    return make_file_system(maker, mount, spot, err);
}

int view_protect_proc(int proc, int stock, bool stays_root)
{
    /*
     * Only root could write any but /proc/sys. /proc/1 is root's because the init is not dumpable.
     */
    static const char *const read_only[] = {"sys", "sysrq-trigger", "irq",    "bus",  "1",
                                            "fs",  "acpi",          "asound", "scsi", "driver"};
    for (size_t i = 0; i < (stays_root ? COUNT(read_only) : 1); i++) {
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

/* The stock is mounted over the host's /proc, the one folder that is never a mount's source. */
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

int view_prepare(BaseMounts *base_mounts, Error *err)
{
    *base_mounts = (BaseMounts){.stock = make_stock(err), .pts = -1, .proc = -1};
    if (base_mounts->stock < 0)
        return -1;
    base_mounts->pts = create_pts();
    base_mounts->proc = view_make_proc();
    base_mounts->proc_errno = base_mounts->proc < 0 ? errno : 0;
    return 0;
}

void base_mounts_close(BaseMounts *base_mounts)
{
    close_fd(&base_mounts->stock);
    close_fd(&base_mounts->pts);
    close_fd(&base_mounts->proc);
}
