#include "helper/walls/linux/held.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "helper/init/overlay.h"
#include "helper/walls/linux/mount_tree.h"
#include "helper/walls/linux/view_parts.h"
#include "wire/monitor.h"

#define MAX_FILE_SIZE (64 * MIB)

/* Where the host's file or folder is. */
typedef struct {
    int folder;
    const char *name;
} Point;

/* One file system for all copies, so that together they stay within --tmp-size. */
static int open_store(int stock, const Mount *mount)
{
    if (mkdirat(stock, HELD_STORE, 0755) == 0) {
        AUTO_CLOSE int tree = view_make_tmpfs(&(Mount){.size = mount->size, .mode = 0755});
        if (tree < 0 || mkdirat(tree, HELD_STORE_CONFIGS, 0755) < 0 ||
            mount_tree_attach_at(tree, stock, HELD_STORE) < 0) {
            best_effort(unlinkat(stock, HELD_STORE, AT_REMOVEDIR));
            return -1;
        }
        return take_fd(&tree);
    }
    return errno == EEXIST ? place_open(stock, HELD_STORE) : -1;
}

static int clone_name(int folder, const char *name)
{
    return open_tree(folder, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
}

/* The mode and the time are kept, so that git and make take the copy for the file. */
static int write_copy(int store, const char *name, const Mount *mount, int from,
                      const struct stat *info)
{
    AUTO_CLOSE int to = openat(store, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                               info->st_mode & 0777);
    off_t offset = 0;
    ssize_t count = to < 0 ? -1 : 1;
    if (count > 0 && mount->kind == MOUNT_FILE)
        count = write_all(to, mount->source, strlen(mount->source));
    while (count > 0 && offset < info->st_size)
        count = sendfile(to, from, &offset, (size_t)(info->st_size - offset));
    return count < 0 ? -1 : futimens(to, (struct timespec[]){info->st_atim, info->st_mtim});
}

static int copy_file(int store, const char *name, const char *base, const Mount *mount, Point point)
{
    struct stat info;
    AUTO_CLOSE int from =
        openat(point.folder, point.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (from < 0 || fstat(from, &info) < 0)
        return -1;
    errno = EFBIG;
    if (!S_ISREG(info.st_mode) || (uint64_t)info.st_size > MAX_FILE_SIZE)
        return -1;
    /* The base comes last, because the monitor takes it as the sign that there is a copy. */
    if (write_copy(store, name, mount, from, &info) == 0 &&
        write_copy(store, base, mount, from, &info) == 0)
        return 0;
    best_effort(unlinkat(store, base, 0));
    return -1;
}

static int make_file(const HeldStore *held, int store, const char *index, const Mount *mount,
                     Point point)
{
    AUTO_ARENA Arena arena = {0};
    bool is_config = mount->flags & MOUNT_GIT_CONFIG;
    const char *name = is_config ? path_join(&arena, HELD_STORE_CONFIGS, index) : index;
    const char *base = arena_printf(&arena, "%s" HELD_STORE_BASE, index);
    if (faccessat(store, base, F_OK, 0) < 0 && copy_file(store, name, base, mount, point) < 0)
        return -1;
    bool can_link = false;
    vec_each (entry, held->mounts)
        can_link |= entry->kind == MOUNT_TMPFS && entry->flags & MOUNT_HELD;
    if (!is_config)
        return clone_name(store, name);
    if (!can_link) {
        errno = ENOENT;
        return -1;
    }
    /* Git follows the link, and locks and renames beside the copy. */
    const char *link = arena_printf(&arena, "%s.link", index);
    if (symlinkat(path_join(&arena, HELD_CONFIGS, index), store, link) < 0 && errno != EEXIST)
        return -1;
    return clone_name(store, link);
}

/* The top of an overlay is that of its upper layer, which must look like the host's folder. */
static int make_upper(int folder, const struct stat *host)
{
    return mkdirat(folder, HELD_STORE_UPPER, host->st_mode & 0777) < 0 && errno != EEXIST ? -1 : 0;
}

/* When the host has replaced the folder, the old one is still mounted there. */
static int make_place_for_source(int folder)
{
    if (mkdirat(folder, "source", 0700) == 0)
        return 0;
    if (errno != EEXIST || fchdir(folder) < 0)
        return -1;
    return umount2("source", MNT_DETACH | UMOUNT_NOFOLLOW) < 0 && errno != EINVAL ? -1 : 0;
}

static int make_folder(const HeldStore *held, int store, const char *index, const Mount *mount,
                       Point point)
{
    struct stat info;
    AUTO_CLOSE int folder = place_make(store, index, true);
    AUTO_CLOSE int place = place_open(point.folder, point.name);
    if (folder < 0 || place < 0 || fstat(place, &info) < 0 || make_upper(folder, &info) < 0)
        return -1;
    if (mount->flags & MOUNT_STARTS_EMPTY && held->is_brief)
        return clone_name(folder, HELD_STORE_UPPER);
    /* The kernel takes no work folder again that a volatile overlay has used. */
    AUTO_CLOSE int lower = clone_name(point.folder, point.name);
    if (lower < 0 || tree_remove(folder, "work") < 0 || mkdirat(folder, "work", 0700) < 0 ||
        make_place_for_source(folder) < 0 || mount_tree_attach_at(lower, folder, "source") < 0)
        return -1;
    return overlay_make_in(folder);
}

int held_make_tree(const HeldStore *held, const Mount *mount, int holder, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CLOSE int store = open_store(held->stock, mount);
    if (store < 0 || mount->kind == MOUNT_TMPFS)
        return store < 0 ? -1 : clone_name(store, HELD_STORE_CONFIGS);
    const char *name = path_name(path);
    AUTO_CLOSE int parent = place_open(
        holder, name > path + 1 ? arena_slice(&arena, path, (size_t)(name - path)) : ".");
    const char *index = arena_printf(&arena, "%zu", (size_t)(mount - held->mounts->items));
    if (parent < 0 || arena.failed)
        return -1;
    return (mount->flags & MOUNT_IS_FOLDER ? make_folder : make_file)(held, store, index, mount,
                                                                      (Point){parent, name});
}

int held_refresh(int place)
{
    /* Any change of options empties the file system's cache of names, and so does an empty one. */
    AUTO_CLOSE int context = fspick(place, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    return context < 0 ? -1 : fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
}
