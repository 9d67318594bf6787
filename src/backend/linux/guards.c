#include "backend/linux/guards.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "backend/furnish.h"
#include "backend/linux/mount_tree.h"
#include "base/io.h"
#include "base/path.h"

typedef struct {
    char text[PATH_MAX + 32];
} ShadowPath;

static ShadowPath shadow_path(size_t index, const char *path)
{
    ShadowPath joined;
    snprintf(joined.text, sizeof joined.text, "shadow-%zu%s%s", index, *path ? "/" : "", path);
    return joined;
}

int cover_make(int stock, bool is_folder)
{
    const char *name = is_folder ? "hidden-folder" : "hidden-file";
    if ((is_folder ? mkdirat(stock, name, 0555) : mknodat(stock, name, S_IFREG, 0)) < 0 &&
        errno != EEXIST)
        return -1;
    AUTO_CLOSE int tree = open_tree(stock, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree < 0 || mount_tree_restrict(tree, MOUNT_TREE_READ_ONLY, false) < 0 ? -1
                                                                                  : take_fd(&tree);
}

int shadow_make(int stock, size_t index, int tree)
{
    AUTO_CLOSE int place = place_make(stock, shadow_path(index, "").text, true);
    return place < 0 ? -1 : mount_tree_bind(tree, place, 0);
}

int shadow_pin(int stock, size_t index, const char *path)
{
    AUTO_CLOSE int place = place_open(stock, shadow_path(index, path).text);
    return place < 0 ? -1 : mount_tree_bind(place, place, 0);
}

static bool is_guard(const Mount *mount)
{
    return mount->kind == MOUNT_PIN || ((mount->flags & MOUNT_GUARD) &&
                                        (mount->kind == MOUNT_READ || mount->kind == MOUNT_HIDE));
}

/*
 * The place where a guard's mount should be, if it exists and the mount is missing. Else -1, with
 * an errno that is passing trouble if that could not be told.
 */
static int open_if_stale(const Mounts *mounts, size_t index, int stock)
{
    const Mount *mount = &mounts->items[index];
    errno = 0;
    if (!is_guard(mount))
        return -1;
    ShadowPath shadowed;
    const char *path = mount->target;
    if (mount->kind == MOUNT_PIN && stock >= 0) {
        const Mount *holder = mounts_holder_of_entry(mounts, index);
        if (!holder)
            return -1;
        shadowed = shadow_path((size_t)(holder - mounts->items), path_below(path, holder->target));
        path = shadowed.text;
    }
    struct statx info;
    if (statx(stock, path, AT_SYMLINK_NOFOLLOW, 0, &info) < 0 ||
        (info.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return -1;
    return place_open(stock, path);
}

bool guards_are_stale(const Mounts *mounts, int stock)
{
    for (size_t index = 0; index < mounts->count; index++) {
        AUTO_CLOSE int place = open_if_stale(mounts, index, stock);
        if (place >= 0 || is_passing_trouble(errno))
            return true;
    }
    return false;
}

/* What the host put there has no carve-outs: they were paths in what it replaced. */
static int repair(const Mount *mount, int place, int stock)
{
    if (mount->kind != MOUNT_HIDE)
        return mount_tree_bind(place, place, mount->kind == MOUNT_READ ? MOUNT_TREE_READ_ONLY : 0);
    struct stat info;
    AUTO_CLOSE int cover = fstat(place, &info) < 0 ? -1 : cover_make(stock, S_ISDIR(info.st_mode));
    return cover < 0 ? -1 : mount_tree_attach(cover, place);
}

int guards_repair(const Mounts *mounts, int stock, const char **path)
{
    for (size_t index = 0; index < mounts->count; index++) {
        AUTO_CLOSE int place = open_if_stale(mounts, index, stock);
        *path = mounts->items[index].target;
        if (place < 0 && is_passing_trouble(errno))
            return -1;
        /* One that is replaced again meanwhile is found by the next check. */
        if (place >= 0 && repair(&mounts->items[index], place, stock) < 0 && errno != ENOENT)
            return -1;
    }
    return 0;
}
