/*
 * Calls in quick succession would each pay for hundreds of stats that find nothing. So once they
 * come fast, inotify is set on every folder that those stats look into. While it reports nothing,
 * the last look and the last snapshot still hold.
 *
 * A write through a hard link elsewhere is reported only to a watch on the file itself, so the
 * files get watches too. All fire once, so that a busy git does not keep waking us. What inotify
 * cannot see is a write through mmap by a process that lives on; the next tick looks for that.
 */
#include "monitor/state.h"

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/path.h"
#include "monitor/history/parts.h"
#include "os/file.h"
#include "os/linux/syscalls.h"

enum {
    EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE,
    /* Setting the watches costs about as much as four looks. */
    CALLS_BEFORE_ARMING = 16,
    QUICK_CALL_US = 1000 * 1000,
    MAX_FOLDERS = 640,
    MAX_FILES = 768,
    /* After a quick call, no check reads the objects of a repository that has many. */
    MAX_OBJECTS = 128,
    ZFS_MAGIC = 0x2fc12fc1,
};

/* On others, such as NFS and FUSE, changes can come from where this kernel does not see them. */
static bool is_local(const char *path)
{
    static const uint32_t types[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,  BTRFS_SUPER_MAGIC,
                                     TMPFS_MAGIC,      F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC,
                                     ZFS_MAGIC};
    struct statfs info;
    if (statfs(path, &info) < 0)
        return false;
    for (size_t i = 0; i < COUNT(types); i++)
        if ((uint32_t)info.f_type == types[i])
            return true;
    return false;
}

/* A name that is missing is covered by the watch on the folder above it. */
static bool add_watch(const Monitor *monitor, const char *path, uint32_t flags)
{
    uint32_t mask = EVENTS | IN_ONESHOT | IN_MASK_CREATE | IN_DONT_FOLLOW | flags;
    return inotify_add_watch(monitor->watch.inotify, path, mask) >= 0 || errno == EEXIST ||
           errno == ENOENT;
}

/* Where a symbolic link leads can change without an event. */
static bool add_watch_unless_link(const Monitor *monitor, const char *path)
{
    struct stat info;
    return add_watch(monitor, path, IN_ONLYDIR) ||
           (errno == ENOTDIR && lstat(path, &info) == 0 && !S_ISLNK(info.st_mode) &&
            add_watch(monitor, path, 0));
}

typedef struct {
    Arena arena;
    Strings queue;
    Strings files;
    Strings objects;
    const char *folder;
    bool holds_objects; /* that folder */
} Walk;

static void walk_free(Walk *walk)
{
    vec_free(&walk->queue);
    vec_free(&walk->files);
    vec_free(&walk->objects);
    arena_free(&walk->arena);
}

static void note_entry(void *context, const char *name, int type)
{
    Walk *walk = context;
    Strings *list = may_be_folder(type)   ? &walk->queue
                    : walk->holds_objects ? &walk->objects
                                          : &walk->files;
    vec_push(list, path_join(&walk->arena, walk->folder, name));
}

static bool add_files(const Monitor *monitor, const Strings *files, size_t most)
{
    for (size_t i = 0; i < MIN(files->count, most); i++)
        if (!add_watch(monitor, files->items[i], 0))
            return false;
    return !files->failed;
}

/* Each folder is watched before it is listed, so nothing that is made meanwhile is missed. */
static bool add_trees(const Monitor *monitor, Walk *walk)
{
    for (size_t next = 0; next < walk->queue.count; next++) {
        const char *path = walk->folder = walk->queue.items[next];
        if (next == MAX_FOLDERS || !add_watch_unless_link(monitor, path))
            return false;
        walk->holds_objects = is_object_folder(path_name(path)) &&
                              ends_with(path_parent(&walk->arena, path), "/objects");
        if (walk->holds_objects && walk->objects.count >= MAX_OBJECTS)
            continue;
        AUTO_CLOSE int folder = folder_enter(AT_FDCWD, path);
        if (folder < 0 ? !is_missing(errno)
                       : folder_visit(folder, MAX_FILES, note_entry, walk) != 0)
            return false;
        if (walk->files.count > MAX_FILES)
            return false;
    }
    return !walk->queue.failed && !walk->arena.failed &&
           add_files(monitor, &walk->files, MAX_FILES) &&
           add_files(monitor, &walk->objects, MAX_OBJECTS);
}

/* Nothing pins the folders above a held name that is absent, so a rename could bring it. */
static bool add_way(const Monitor *monitor, Arena *arena, const char *path)
{
    const char *root = keep_root_of(monitor, path);
    while (root && !same(path, root))
        if (!add_watch_unless_link(monitor, path = path_parent(arena, path)))
            return false;
    return root && is_local(root);
}

/* A repository that no guard covers can be moved or replaced as a whole. */
static bool has_only_planned_repositories(const Monitor *monitor)
{
    vec_each (folder, &monitor->git_folders)
        if (!(*folder)->is_known || (*folder)->is_new)
            return false;
    return monitor->gitlinks.count == 0 && monitor->traits.has_mounts;
}

static bool arm(Monitor *monitor)
{
    watch_update(monitor);
    watch_read(monitor);
    if (monitor->watch.inotify < 0 || !has_only_planned_repositories(monitor))
        return false;
    CLEANUP(walk_free) Walk walk = {0};
    vec_each (checkout, &monitor->checkouts) {
        if (!is_local(checkout->common) || !path_within(checkout->gitdir, checkout->common))
            return false;
        if (!strings_contain(&walk.queue, checkout->common))
            vec_push(&walk.queue, checkout->common);
    }
    vec_each (held, &monitor->held) {
        if (!add_way(monitor, &walk.arena, held->path))
            return false;
        vec_push(&walk.queue, held->path);
    }
    return add_trees(monitor, &walk);
}

bool quiet_holds(Monitor *monitor)
{
    if (monitor->quiet.is_armed)
        watch_read(monitor);
    if (monitor->wants_look || monitor->wants_retry || monitor->needs_repair ||
        monitor->needs_refresh || !has_only_planned_repositories(monitor))
        monitor->quiet.is_armed = false;
    return monitor->quiet.is_armed;
}

bool quiet_begin_call(Monitor *monitor)
{
    Quiet *quiet = &monitor->quiet;
    bool is_quick = now_us() < quiet->last_call_us + QUICK_CALL_US;
    quiet->last_call_us = now_us();
    if (quiet_holds(monitor))
        return true;
    quiet->quick_calls = is_quick ? quiet->quick_calls + 1 : 0;
    if (quiet->quick_calls == CALLS_BEFORE_ARMING) {
        quiet->quick_calls = 0;
        quiet->is_armed = arm(monitor);
    }
    return false;
}
