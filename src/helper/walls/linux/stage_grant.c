/*
 * Adding to a running sandbox from outside: a folder or a file of the host's, or the sockets of a
 * relay. The init cannot do either, since it has given up its capabilities.
 *
 * A tree is put together in the stock, with its guards, and then moved to its place in one step.
 * See sandbox/widen/entries.h for the entries, of which the first is the tree's top.
 */
#include "helper/stages.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/random.h"
#include "helper/init/network.h"
#include "helper/walls/linux/guards.h"
#include "helper/walls/linux/mount_tree.h"
#include "helper/walls/linux/view_parts.h"
#include "helper/walls/populate.h"
#include "wire/monitor.h"

#ifndef MOVE_MOUNT_BENEATH
#define MOVE_MOUNT_BENEATH 0x200
#endif

typedef struct {
    Maker maker;
    Mounts mounts;
    const Mount *link; /* that leads to the top from where it was asked for; or NULL */
    int root;          /* the view's */
    int *trees;        /* for each entry: cloned from the host, or the mount that is kept; or -1 */
} Grant;

/* Returns whether it is the one that we were in, as it is for root with idmapped mounts. */
static int enter_owner_of(int namespace, Error *err)
{
    AUTO_CLOSE int owner = ioctl(namespace, NS_GET_USERNS);
    if (owner >= 0 && setns(owner, CLONE_NEWUSER) == 0)
        return 0;
    return owner >= 0 && errno == EINVAL ? 1 : fail_errno(err, "enter the sandbox");
}

static int receive_root(Error *err)
{
    AUTO_FRAME Frame frame = {0};
    int root = frame_receive(LIFELINE_FD, &frame, 0, 0) < 0 ? -1 : frame_take_fd(&frame, 0);
    return root < 0 ? fail_errno_as(err, "protocol", "receive the sandbox's root") : root;
}

/* open_tree takes only from the caller's own mount namespace, so this is done in a copy of the
 * host's. */
static int clone_sources(Grant *grant, Error *err)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno_as(err, "mount", "make a mount namespace");
    for (size_t at = 0; at < grant->mounts.count; at++) {
        const Mount *entry = &grant->mounts.items[at];
        grant->trees[at] = -1;
        if (mount_shows_host(entry) && !(entry->flags & MOUNT_GUARD) &&
            (grant->trees[at] = view_make_tree(&grant->maker, entry, (Spot){.place = -1}, err)) < 0)
            return -1;
    }
    return 0;
}

/* Attaches a tree to a new name in the stock, where no command sees it. */
static int attach_in_stock(const Grant *grant, int tree, bool is_folder)
{
    char name[32];
    snprintf(name, sizeof name, "grant-%016" PRIx64, random_for_name());
    int stock = grant->maker.base_mounts.stock;
    return tree < 0 || place_create(stock, name, is_folder) < 0
               ? -1
               : mount_tree_attach_at(tree, stock, name);
}

/* The kernel renames no folder that is a mount point anywhere in the namespace. */
static int pin(const Grant *grant, int folder)
{
    AUTO_CLOSE int copy = mount_tree_clone(folder);
    AUTO_CLOSE int cover = cover_make(grant->maker.base_mounts.stock, true);
    return cover < 0 || attach_in_stock(grant, copy, true) < 0 ? -1
                                                               : mount_tree_attach(cover, copy);
}

/* The folders that only lead somewhere are read-only mounts of the stock's own tmpfs. */
static int open_for_writing(const Grant *grant, int folder)
{
    int stock = grant->maker.base_mounts.stock;
    struct stat info;
    struct stat ours;
    struct stat shared = {0};
    if (fstat(folder, &info) < 0 || fstat(stock, &ours) < 0)
        return -1;
    best_effort(fstatat(stock, "hidden-folder", &shared, 0));
    if (info.st_dev != ours.st_dev || info.st_ino == shared.st_ino)
        return fcntl(folder, F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSE int copy =
        open_tree(folder, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    struct mount_attr change = {.attr_clr = MOUNT_ATTR_RDONLY};
    return copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &change, sizeof change) < 0
               ? -1
               : take_fd(&copy);
}

/* Makes the name if it is missing. What a command has put there is neither followed nor removed. */
static int open_or_make(const Grant *grant, int folder, const char *name, bool is_folder)
{
    AUTO_CLOSE int place = place_open(folder, name);
    if (place < 0 && errno == ENOENT) {
        AUTO_CLOSE int writable = open_for_writing(grant, folder);
        if (writable < 0 || place_create(writable, name, is_folder) < 0)
            return -1;
        place = place_open(folder, name);
    }
    struct stat info;
    if (place < 0 || fstat(place, &info) < 0)
        return -1;
    errno = EEXIST;
    return S_ISLNK(info.st_mode) || S_ISDIR(info.st_mode) != is_folder ? -1 : take_fd(&place);
}

static bool is_same_file(int one, int other)
{
    struct stat infos[2];
    return fstat(one, &infos[0]) == 0 && fstat(other, &infos[1]) == 0 &&
           infos[0].st_dev == infos[1].st_dev && infos[0].st_ino == infos[1].st_ino;
}

/* A command may rename what we have opened, until that is a mount point. */
static int check_still_named(int folder, const char *name, int opened)
{
    AUTO_CLOSE int now = place_open(folder, name);
    bool is_there = is_same_file(now, opened);
    errno = EBUSY;
    return is_there ? 0 : -1;
}

/* The folder that holds `path`. The way is pinned, or a rename would hide guards from repairs. */
static int make_way(const Grant *grant, int top, const char *path)
{
    AUTO_CLOSE int folder = fcntl(top, F_DUPFD_CLOEXEC, 0);
    char name[NAME_MAX + 2];
    while (folder >= 0 && place_next_name(&path, name)) {
        AUTO_CLOSE int above = take_fd(&folder);
        folder = open_or_make(grant, above, name, true);
        if (folder >= 0 && faccessat(above, ".", W_OK, AT_EACCESS) == 0 &&
            (pin(grant, folder) < 0 || check_still_named(above, name, folder) < 0))
            return -1;
    }
    return take_fd(&folder);
}

static const char *below_top(const Grant *grant, const Mount *entry)
{
    return path_below(entry->target, grant->mounts.items[0].target);
}

/*
 * A mount that is kept, such as the workdir's, is moved into the new tree afterwards, since
 * processes stand in it. Until then a copy takes its place, so its guards are never missing.
 */
static int keep_place(Grant *grant, size_t at, int place)
{
    const Mount *entry = &grant->mounts.items[at];
    AUTO_CLOSE int way = make_way(grant, grant->trees[0], below_top(grant, entry));
    if (way < 0 || (grant->trees[at] = place_open(grant->root, entry->target + 1)) < 0)
        return -1;
    return mount_tree_bind(grant->trees[at], place, 0);
}

/*
 * The old tree stays reachable for a process that stands in it. Once a kept mount has left, that
 * tree would show the host's folder there without its guards. So a cover goes beneath it first.
 */
static int cover_old_place(const Grant *grant, size_t at, Error *err)
{
    const Mount *entry = &grant->mounts.items[at];
    AUTO_CLOSE int cover =
        cover_make(grant->maker.base_mounts.stock, entry->flags & MOUNT_IS_FOLDER);
    unsigned how = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH | MOVE_MOUNT_BENEATH;
    if (cover >= 0 && move_mount(cover, "", grant->trees[at], "", how) == 0)
        return 0;
    return errno == EINVAL
               ? fail(err, "unenforceable", "moving the mount at %s needs Linux 6.5", entry->target)
               : fail_errno_as(err, "mount", "cover the place of %s", entry->target);
}

static int add_entry(Grant *grant, size_t at, Error *err)
{
    const Mount *entry = &grant->mounts.items[at];
    if (entry->flags & MOUNT_ABSENT)
        return 0;
    AUTO_CLOSE int place = place_open(grant->trees[0], below_top(grant, entry));
    int outcome = -1;
    if (place >= 0 && entry->flags & MOUNT_KEPT) {
        outcome = keep_place(grant, at, place);
        if (outcome == 0 && entry->flags & MOUNT_ON_HOST)
            return cover_old_place(grant, at, err);
    } else if (place >= 0 && entry->kind == MOUNT_PIN) {
        outcome = mount_tree_bind(place, place, 0);
    } else if (place >= 0) {
        Spot spot = {place, mounts_holder_of_entry(&grant->mounts, at)};
        AUTO_CLOSE int tree = grant->trees[at] >= 0
                                  ? take_fd(&grant->trees[at])
                                  : view_make_tree(&grant->maker, entry, spot, err);
        if (tree < 0)
            return -1;
        outcome = mount_tree_attach(tree, place);
    }
    return outcome < 0 ? fail_errno_as(err, "mount", "mount %s", entry->target) : 0;
}

static int add_link(const Grant *grant, Error *err)
{
    const Mount *link = grant->link;
    AUTO_CLOSE int parent = make_way(grant, grant->root, link->target + 1);
    AUTO_CLOSE int writable = parent < 0 ? -1 : open_for_writing(grant, parent);
    if (writable < 0 || symlinkat(link->source, writable, path_name(link->target)) < 0)
        return fail_errno_as(err, "mount", "create %s inside", link->target);
    return 0;
}

/* Once the tree is in place, a failure has the code GRANT_HALF_DONE, and the sandbox ends. */
static int show(const Grant *grant, Error *err)
{
    const Mount *top = &grant->mounts.items[0];
    AUTO_CLOSE int parent = make_way(grant, grant->root, top->target + 1);
    AUTO_CLOSE int place = parent < 0 ? -1
                                      : open_or_make(grant, parent, path_name(top->target),
                                                     top->flags & MOUNT_IS_FOLDER);
    if (place >= 0 && grant->link && add_link(grant, err) < 0)
        return -1;
    if (place < 0 || mount_tree_attach(grant->trees[0], place) < 0)
        return fail_errno_as(err, "mount", "use %s as a mount point", top->target);
    if (check_still_named(parent, path_name(top->target), grant->trees[0]) < 0)
        return fail(err, GRANT_HALF_DONE, "a command has moved %s meanwhile", top->target);
    return 0;
}

static int move_kept(const Grant *grant, Error *err)
{
    for (size_t at = 1; at < grant->mounts.count; at++) {
        const Mount *entry = &grant->mounts.items[at];
        if (!(entry->flags & MOUNT_KEPT))
            continue;
        AUTO_CLOSE int place = place_open(grant->trees[0], below_top(grant, entry));
        if (place < 0 || mount_tree_attach(grant->trees[at], place) < 0)
            return fail_errno_as(err, GRANT_HALF_DONE, "move %s", entry->target);
    }
    return 0;
}

static int build(Grant *grant, Error *err)
{
    if (attach_in_stock(grant, grant->trees[0], grant->mounts.items[0].flags & MOUNT_IS_FOLDER) < 0)
        return fail_errno_as(err, "mount", "mount %s", grant->mounts.items[0].source);
    for (size_t at = 1; at < grant->mounts.count; at++)
        if (add_entry(grant, at, err) < 0)
            return -1;
    return show(grant, err) < 0 ? -1 : move_kept(grant, err);
}

int stage_grant(Setup *setup, Error *err)
{
    static Arena arena;
    static Identity identity;
    identity = identity_of_caller();
    identity.host_proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (receive_plan(setup, err) < 0)
        return -1;
    Grant grant = {{.base_mounts.stock = setup->stock, .identity = &identity, .arena = &arena},
                   setup->mounts,
                   .root = receive_root(err),
                   .trees = arena_alloc(&arena, setup->mounts.count * sizeof(int))};
    if (grant.root < 0 || !grant.trees || grant.mounts.count == 0)
        return grant.root < 0 ? -1 : fail_memory(err);
    if (grant.mounts.items[grant.mounts.count - 1].kind == MOUNT_LINK)
        grant.link = &grant.mounts.items[--grant.mounts.count];

    int is_stranger = enter_owner_of(setup->mount_namespace, err);
    identity.kind = is_stranger ? AS_STRANGER : AS_CALLER;
    if (is_stranger < 0 || clone_sources(&grant, err) < 0)
        return -1;
    struct stat stock;
    if (setns(setup->mount_namespace, CLONE_NEWNS) < 0 || fstat(setup->stock, &stock) < 0 ||
        create_files_as((Ids){stock.st_uid, stock.st_gid}) < 0)
        return fail_errno(err, "enter the sandbox");
    umask(0);
    return build(&grant, err) < 0 ? -1 : tell_host(MESSAGE_READY, NULL, 0, -1, err);
}

static bool is_owned_alike(int one, int other)
{
    AUTO_CLOSE int first = ioctl(one, NS_GET_USERNS);
    AUTO_CLOSE int second = ioctl(other, NS_GET_USERNS);
    return is_same_file(first, second);
}

/*
 * The init is not dumpable, so its network namespace is found through any process inside. One that
 * a command has made for itself belongs to another user namespace than the sandbox's mounts.
 */
static int find_network(int root, int mount_namespace)
{
    AUTO_DIR DIR *processes = open_listing(root, "proc");
    for (const struct dirent *entry; processes && (entry = next_entry(processes));) {
        char path[NAME_MAX + 16];
        snprintf(path, sizeof path, "%s/ns/net", entry->d_name);
        AUTO_CLOSE int network = isdigit((unsigned char)*entry->d_name)
                                     ? openat(dirfd(processes), path, O_RDONLY | O_CLOEXEC)
                                     : -1;
        if (network >= 0 && is_owned_alike(network, mount_namespace))
            return take_fd(&network);
    }
    errno = ESRCH;
    return -1;
}

int stage_network(Setup *setup, Error *err)
{
    AUTO_CLOSE int root = receive_plan(setup, err) < 0 ? -1 : receive_root(err);
    if (root < 0 || enter_owner_of(setup->mount_namespace, err) < 0)
        return -1;
    AUTO_CLOSE int network = find_network(root, setup->mount_namespace);
    if (network < 0 || setns(network, CLONE_NEWNET) < 0)
        return fail_errno_as(err, "network", "enter the sandbox's network");
    if (network_prepare(&setup->network, setup->network_link, err) < 0)
        return -1;
    return tell_host(MESSAGE_READY, NULL, 0, -1, err);
}
