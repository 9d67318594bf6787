/*
 * Entering a running sandbox for its monitor: to put back the guards that a rename on the host has
 * dropped, to cover held paths that are new, and to let held folders show the host's edits.
 */
#include "helper/stages.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/io.h"
#include "helper/walls/linux/guards.h"
#include "helper/walls/linux/held.h"
#include "helper/walls/linux/mount_tree.h"
#include "helper/walls/linux/stale.h"

typedef struct {
    HeldStore store; /* its stock is -1 in bubblewrap's view */
    int root;
    int covers; /* where covers are made: the stock, or a tmpfs in its place */
} Repair;

/* What the host put there has no carve-outs: they were paths in what it replaced. */
static int cover(const Repair *repair, const Mount *mount, int place)
{
    struct stat info;
    if (fstat(place, &info) < 0)
        return -1;
    AUTO_CLOSE int tree = -1;
    if (mount->flags & MOUNT_HELD && repair->store.stock >= 0)
        tree = held_make_tree(&repair->store, mount, repair->root, mount->target + 1);
    if (tree < 0 && (mount->kind == MOUNT_PIN || mount->kind == MOUNT_READ))
        return mount_tree_bind(place, place, mount->kind == MOUNT_READ ? MOUNT_TREE_READ_ONLY : 0);
    if (tree < 0)
        tree = mount->kind == MOUNT_FILE && !S_ISDIR(info.st_mode)
                   ? file_cover_make(repair->covers, mount)
                   : cover_make(repair->covers, S_ISDIR(info.st_mode));
    return tree < 0 ? -1 : mount_tree_attach(tree, place);
}

static void refresh(const Repair *repair, const Mount *mount)
{
    if (repair->store.stock < 0 || mount->kind != MOUNT_READ ||
        (mount->flags & (MOUNT_HELD | MOUNT_IS_FOLDER | MOUNT_ABSENT)) !=
            (MOUNT_HELD | MOUNT_IS_FOLDER))
        return;
    struct statfs info;
    AUTO_CLOSE int place = place_open(repair->root, mount->target + 1);
    if (place >= 0 && fstatfs(place, &info) == 0 && info.f_type == OVERLAYFS_SUPER_MAGIC)
        best_effort(held_refresh(place));
}

static int repair_all(const Repair *repair, Error *err)
{
    const Mounts *mounts = repair->store.mounts;
    for (size_t index = 0; index < mounts->count; index++) {
        const Mount *mount = &mounts->items[index];
        AUTO_CLOSE int place =
            guard_open_if_stale(mounts, index, repair->root, repair->store.stock);
        /* One that is replaced again meanwhile is found by the next check. */
        if (place < 0 ? is_passing_trouble(errno)
                      : cover(repair, mount, place) < 0 && errno != ENOENT)
            return fail_errno_as(err, "mount", "protect %s again", mount->target);
    }
    vec_each (mount, mounts)
        refresh(repair, mount);
    return 0;
}

/* Root's commands have another uid, and the copies must be theirs, as the stock is. */
static int create_files_like(const struct stat *stock)
{
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
        return -1;
    setfsgid(stock->st_gid);
    setfsuid(stock->st_uid);
    return 0;
}

/*
 * A tree can be cloned only from a mount that is attached. On top of the root, this one is in no
 * command's way, since their root stays the mount beneath.
 */
static int repair_without_stock(Repair *repair, Error *err)
{
    AUTO_CLOSE int scratch = mount_tree_create("tmpfs", NULL, MOUNT_TREE_WRITABLE);
    if (scratch < 0 || mount_tree_attach(scratch, repair->root) < 0)
        return fail_errno_as(err, "mount", "make a place for the guards");
    repair->covers = scratch;
    int result = repair_all(repair, err);
    if (fchdir(scratch) < 0 || umount2(".", MNT_DETACH) < 0)
        return fail_errno_as(err, "mount", "remove the place for the guards");
    return result;
}

int stage_repair(Setup *setup, Error *err)
{
    if (receive_plan(setup, err) < 0)
        return -1;
    AUTO_CLOSE int owner = ioctl(setup->mount_namespace, NS_GET_USERNS);
    struct stat stock;
    /* For real root it is the namespace that we are in already. */
    if (owner < 0 || (setns(owner, CLONE_NEWUSER) < 0 && errno != EINVAL) ||
        setns(setup->mount_namespace, CLONE_NEWNS) < 0 || fstat(setup->stock, &stock) < 0)
        return fail_errno(err, "enter the sandbox to restore its guards");
    /* Where there is no stock, the monitor sends the namespace in its place. */
    bool has_stock = S_ISDIR(stock.st_mode);
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    if (root < 0 || (has_stock && create_files_like(&stock) < 0))
        return fail_errno(err, "enter the sandbox to restore its guards");
    umask(0);
    Repair repair = {{has_stock ? setup->stock : -1, &setup->mounts}, root, setup->stock};
    if ((has_stock ? repair_all(&repair, err) : repair_without_stock(&repair, err)) < 0)
        return -1;
    return tell_host(MESSAGE_READY, NULL, 0, -1, err);
}
