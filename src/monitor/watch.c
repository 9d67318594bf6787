/* inotify on the folders in which a guard can be dropped, or a held name can appear. */
#include "monitor/state.h"

#include <sys/inotify.h>

#include "base/path.h"
#include "helper/walls/populate.h"

enum {
    EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_CLOSE_WRITE | IN_DONT_FOLLOW | IN_ONLYDIR |
             IN_MASK_ADD,
    /* Not for the project's own folders, where each line of a build's log would wake us. */
    WRITES = IN_MODIFY | IN_ATTRIB,
    MAX_WATCHES = 2048,
};

static const char *const git_names[] = {".git",  "commondir", "config",   "config.worktree",
                                        "hooks", "modules",   "worktrees"};

static void add_name(Monitor *monitor, const char *name)
{
    if (!strings_contain(&monitor->watch.names, name))
        vec_push(&monitor->watch.names, arena_copy(&monitor->arena, name));
}

static bool add_folder(Monitor *monitor, const char *path, bool all_names, uint32_t more)
{
    Watch *watch = &monitor->watch;
    int id = watch->folders.count < MAX_WATCHES
                 ? inotify_add_watch(watch->inotify, path, EVENTS | more)
                 : -1;
    vec_each (folder, &watch->folders)
        if (folder->id == id) {
            folder->all_names |= all_names;
            return true;
        }
    return id >= 0 && vec_push(&watch->folders,
                               (WatchedFolder){id, arena_copy(&monitor->arena, path), all_names});
}

bool watch_add_folder(Monitor *monitor, const char *path)
{
    return add_folder(monitor, path, false, 0);
}

/* If the folder is missing too, the nearest existing one is watched for the next component. */
static void add_path(Monitor *monitor, Arena *arena, const char *path)
{
    for (; !same(path, "/"); path = path_parent(arena, path)) {
        add_name(monitor, path_name(path));
        if (add_folder(monitor, path_parent(arena, path), false, 0) || errno != ENOENT)
            return;
    }
}

static void add_guards(Monitor *monitor, Arena *arena)
{
    const Mounts *mounts = &monitor->mounts;
    for (size_t index = 0; index < MIN(mounts->count, MAX_WATCHES); index++) {
        const Mount *mount = &mounts->items[index];
        const Mount *holder =
            mount->flags & MOUNT_GUARD ? mounts_holder_of_entry(mounts, index) : NULL;
        if (holder)
            add_path(monitor, arena,
                     path_move(arena, mount->target, holder->target, holder->source));
    }
}

void watch_update(Monitor *monitor)
{
    Watch *watch = &monitor->watch;
    if (!watch->was_tried)
        watch->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    watch->was_tried = true;
    if (watch->inotify < 0)
        return;
    AUTO_ARENA Arena arena = {0};
    add_guards(monitor, &arena);
    for (size_t i = 0; i < COUNT(git_names); i++)
        add_name(monitor, git_names[i]);
    vec_each (root, &monitor->roots)
        add_folder(monitor, *root, false, 0);
    vec_each (held, &monitor->held)
        if ((held->mount->flags & (MOUNT_IS_FOLDER | MOUNT_ABSENT)) == MOUNT_IS_FOLDER)
            add_folder(monitor, held->path, true, WRITES);
    vec_each (folder, &monitor->git_folders) {
        add_folder(monitor, (*folder)->path, false, WRITES);
        add_folder(monitor, path_join(&arena, (*folder)->path, "hooks"), true, WRITES);
    }
}

/* Only the host can replace a covered file, but until the repair a command can write it. */
static void note_write(Held *held, uint32_t event)
{
    bool is_config = held->mount->flags & MOUNT_GIT_CONFIG;
    if (held->was_replaced &&
        (event & IN_CLOSE_WRITE || (is_config && event & (IN_MOVED_TO | IN_CREATE))))
        held->is_suspect = true;
    held->was_replaced |= (event & IN_MOVED_TO) != 0;
}

static bool matters(Monitor *monitor, const struct inotify_event *event)
{
    AUTO_ARENA Arena arena = {0};
    vec_each (folder, &monitor->watch.folders) {
        if (folder->id != event->wd)
            continue;
        if (event->mask & IN_IGNORED) {
            /* Also a watch that quiet.c had set first, since that fires only once. */
            monitor->masks.is_watched = false;
            *folder = monitor->watch.folders.items[--monitor->watch.folders.count];
            return true;
        }
        bool is_secret = masks_note_event(monitor, folder->path, event);
        if (event->len == 0 ||
            !(folder->all_names || strings_contain(&monitor->watch.names, event->name)))
            return is_secret;
        Held *held = held_find(monitor, path_join(&arena, folder->path, event->name));
        if (held)
            note_write(held, event->mask);
        return true;
    }
    monitor->masks.is_due |= (event->mask & IN_Q_OVERFLOW) != 0;
    return event->mask & IN_Q_OVERFLOW;
}

bool watch_read(Monitor *monitor)
{
    _Alignas(struct inotify_event) char events[16 * KIB];
    bool any = false;
    /* A bound, because a command can make events faster than they are read. */
    for (int reads = 0; monitor->watch.inotify >= 0 && reads < 64; reads++) {
        ssize_t size = read(monitor->watch.inotify, events, sizeof events);
        if (size <= 0)
            break;
        monitor->quiet.is_armed = false;
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            any |= matters(monitor, event);
            at += sizeof *event + event->len;
        }
    }
    monitor->wants_look |= any;
    return any;
}
