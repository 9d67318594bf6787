#include "helper/walls/linux/stale.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "helper/walls/populate.h"
#include "os/place.h"

ShadowPath shadow_path(size_t index, const char *path)
{
    ShadowPath joined;
    snprintf(joined.text, sizeof joined.text, "shadow-%zu%s%s", index, *path ? "/" : "", path);
    return joined;
}

/* A held path that is marked absent is left to the monitor, which knows who created it. */
static bool is_guard(const Mount *mount)
{
    bool waits = mount->flags & MOUNT_HELD && mount->flags & MOUNT_ABSENT;
    return (mount->kind == MOUNT_PIN && mount->flags & MOUNT_ON_HOST) ||
           (mount->flags & MOUNT_GUARD && !waits);
}

int guard_open_if_stale(const Mounts *mounts, size_t index, int root, int stock)
{
    const Mount *mount = &mounts->items[index];
    errno = 0;
    if (!is_guard(mount))
        return -1;
    ShadowPath shadowed;
    const char *path = mount->target + 1;
    if (mount->kind == MOUNT_PIN && stock >= 0) {
        const Mount *holder = mounts_holder_of_entry(mounts, index);
        if (!holder)
            return -1;
        shadowed = shadow_path((size_t)(holder - mounts->items),
                               path_below(mount->target, holder->target));
        path = shadowed.text;
        root = stock;
    }
    struct statx info;
    if (statx(root, path, AT_SYMLINK_NOFOLLOW, 0, &info) < 0 ||
        (info.stx_attributes & STATX_ATTR_MOUNT_ROOT && !(mount->flags & MOUNT_OUTDATED)))
        return -1;
    return place_open(root, path);
}

bool guards_are_stale(const Mounts *mounts, int root, int stock)
{
    for (size_t index = 0; index < mounts->count; index++) {
        AUTO_CLOSE int place = guard_open_if_stale(mounts, index, root, stock);
        if (place >= 0 || is_passing_trouble(errno))
            return true;
    }
    return false;
}
