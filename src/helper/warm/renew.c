#include "helper/warm/renew.h"

#include <fcntl.h>

#include "base/path.h"
#include "helper/walls/linux/mount_tree.h"
#include "helper/walls/linux/view.h"
#include "helper/walls/populate.h"

/* Puts an entry that lay in the covered folder at the same place in the new one. */
static int carry_over(const Mount *entry, const char *path, int covered, int fresh)
{
    if (populate_entry(fresh, path, entry) < 0)
        return -1;
    if (entry->kind == MOUNT_LINK || entry->kind == MOUNT_FILE)
        return 0;
    AUTO_CLOSE int from = place_open(covered, path);
    AUTO_CLOSE int place = from < 0 ? -1 : place_open(fresh, path);
    return place < 0 ? -1 : mount_tree_bind(from, place, 0);
}

static int renew_tmpfs(const Mounts *mounts, const Mount *mount, int covered)
{
    AUTO_CLOSE int fresh = view_make_tmpfs(mount);
    if (fresh < 0 || mount_tree_attach(fresh, covered) < 0)
        return -1;
    for (size_t at = (size_t)(mount - mounts->items) + 1; at < mounts->count; at++) {
        const Mount *entry = &mounts->items[at];
        if (!path_within(entry->target, mount->target))
            break;
        /* A pin here is one of the launcher's folders, which jobs must not share. */
        if (!(entry->flags & MOUNT_ABSENT) && entry->kind != MOUNT_PIN &&
            mounts_holder_of_entry(mounts, at) == mount &&
            carry_over(entry, path_below(entry->target, mount->target), covered, fresh) < 0)
            return -1;
    }
    return 0;
}

static int renew(const Setup *setup, const Mount *mount, const BaseMounts *base_mounts)
{
    AUTO_CLOSE int covered = place_open(AT_FDCWD, mount->target);
    if (covered < 0)
        return -1;
    if (mount->kind == MOUNT_TMPFS)
        return renew_tmpfs(&setup->mounts, mount, covered);
    if (mount->kind == MOUNT_PTS)
        return mount_tree_attach(base_mounts->pts, covered);
    /* A container's root has no other id to take. */
    bool stays_root = setup->traits.by_root && !setup->traits.by_host_root;
    return mount_tree_attach(base_mounts->proc, covered) < 0
               ? -1
               : view_protect_proc(base_mounts->proc, base_mounts->stock, stays_root);
}

int view_renew(const Setup *setup, Error *err)
{
    CLEANUP(base_mounts_close) BaseMounts base_mounts;
    if (view_prepare(&base_mounts, err) < 0)
        return -1;
    if (base_mounts.proc < 0 || base_mounts.pts < 0)
        return fail(err, "procfs", "this host refuses a job a /proc or /dev/pts of its own");
    vec_each (mount, &setup->mounts) {
        bool is_private =
            mount->kind == MOUNT_TMPFS || mount->kind == MOUNT_PROC || mount->kind == MOUNT_PTS;
        if (is_private && renew(setup, mount, &base_mounts) < 0)
            return fail_errno_as(err, "mount", "mount a new %s", mount->target);
    }
    /* We still stand in one of the launcher's folders. */
    return chdir("/") < 0 ? fail_errno(err, "change to the root") : 0;
}
