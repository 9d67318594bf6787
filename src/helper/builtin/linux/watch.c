/* Reports the changes in a folder, by inotify. It runs inside, so it sees what a command would. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/pack.h"
#include "base/path.h"
#include "helper/builtin/draft.h"
#include "helper/builtin/envd.h"
#include "wire/frame.h"
#include "wire/stream.h"

typedef struct {
    int id;
    char *below; /* its path below the top; "" for that itself */
} Folder;

typedef struct {
    int inotify;
    const char *top;
    bool is_recursive;
    bool wants_entries;
    VEC(Folder) folders;
} Watcher;

static int report(const Watcher *watcher, WatchType type, const char *name)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf body = {0};
    pack_text(&body, name);
    if (watcher->wants_entries && type != WATCH_REMOVE && type != WATCH_RENAME)
        best_effort(pack_whole_entry(&body, path_join(&arena, watcher->top, name), name));
    return frame_send(STREAM_FD, type, &body, NULL, 0);
}

static Folder *find_folder(const Watcher *watcher, int id)
{
    vec_each (folder, &watcher->folders)
        if (folder->id == id)
            return folder;
    return NULL;
}

/* Stops watching a folder that has left its place, and those in it. */
static void forget_tree(Watcher *watcher, const char *below)
{
    for (size_t i = watcher->folders.count; i-- > 0;) {
        Folder *folder = &watcher->folders.items[i];
        const char *rest = starts_with(folder->below, below) ? folder->below + strlen(below) : NULL;
        if (!rest || (*rest && *rest != '/'))
            continue;
        inotify_rm_watch(watcher->inotify, folder->id);
        free(folder->below);
        *folder = watcher->folders.items[--watcher->folders.count];
    }
}

static int watch_tree(Watcher *watcher, const char *below, bool is_new);

/* A file that is linked or renamed into place causes no IN_MODIFY, though it has content. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a path can be long */
static int take_new_name(Watcher *watcher, const char *name, bool is_new)
{
    AUTO_ARENA Arena arena = {0};
    struct stat info = {0};
    best_effort(lstat(path_join(&arena, watcher->top, name), &info));
    if (is_new && report(watcher, WATCH_CREATE, name) < 0)
        return -1;
    if (is_new && S_ISREG(info.st_mode) && info.st_size > 0)
        return report(watcher, WATCH_WRITE, name);
    return watcher->is_recursive && S_ISDIR(info.st_mode) ? watch_tree(watcher, name, is_new) : 0;
}

static const char *name_in(Arena *arena, const char *below, const char *name)
{
    return *below ? path_join(arena, below, name) : name;
}

/* What was put into a new folder before its watch stood is reported from the listing. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int watch_tree(Watcher *watcher, const char *below, bool is_new)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = path_join(&arena, watcher->top, below);
    int id = inotify_add_watch(watcher->inotify, path,
                               IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE |
                                   IN_ONLYDIR | IN_EXCL_UNLINK | (*below ? IN_DONT_FOLLOW : 0));
    if (id < 0)
        return *below && (errno == ENOENT || errno == EACCES || errno == ENOTDIR) ? 0 : -1;
    if (find_folder(watcher, id))
        return 0;
    char *copy = strdup(below);
    if (!copy || !vec_push(&watcher->folders, (Folder){id, copy})) {
        free(copy);
        return -1;
    }
    AUTO_DIR DIR *listing = watcher->is_recursive ? open_listing(AT_FDCWD, path) : NULL;
    for (struct dirent *entry; listing && (entry = next_entry(listing));)
        if (take_new_name(watcher, name_in(&arena, below, entry->d_name), is_new) < 0)
            return -1;
    return 0;
}

static int take_event(Watcher *watcher, const struct inotify_event *event)
{
    errno = ENOBUFS;
    if (event->mask & IN_Q_OVERFLOW)
        return -1;
    const Folder *folder = find_folder(watcher, event->wd);
    if (!folder || event->len == 0 || starts_with(event->name, DRAFT_PREFIX))
        return 0;
    AUTO_ARENA Arena arena = {0};
    const char *name = name_in(&arena, folder->below, event->name);
    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        return take_new_name(watcher, name, true);
    if (event->mask & (IN_MODIFY | IN_ATTRIB))
        return report(watcher, event->mask & IN_MODIFY ? WATCH_WRITE : WATCH_CHMOD, name);
    if (event->mask & IN_ISDIR)
        forget_tree(watcher, name);
    return report(watcher, event->mask & IN_DELETE ? WATCH_REMOVE : WATCH_RENAME, name);
}

/* Those that wait now, and no later ones, so that a flood cannot put off WATCH_CAUGHT_UP. */
static int take_events(Watcher *watcher)
{
    static alignas(struct inotify_event) char events[MIB];
    ssize_t size = read(watcher->inotify, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        if (take_event(watcher, event) < 0)
            return -1;
        at += (ssize_t)(sizeof *event + event->len);
    }
    return 0;
}

static int watch(Watcher *watcher)
{
    struct pollfd watched[] = {{STREAM_FD, POLLIN}, {watcher->inotify, POLLIN}};
    for (bool is_asked = true;; is_asked = watched[0].revents) {
        if (take_events(watcher) < 0 ||
            (is_asked && frame_send(STREAM_FD, WATCH_CAUGHT_UP, NULL, NULL, 0) < 0) ||
            poll(watched, COUNT(watched), -1) < 0)
            return -1;
        if (watched[0].revents && stream_read(STREAM_FD, &(char){0}, 1) < 0)
            return 0;
    }
}

static void watcher_free(Watcher *watcher)
{
    vec_each (folder, &watcher->folders)
        free(folder->below);
    vec_free(&watcher->folders);
    close_fd(&watcher->inotify);
}

int builtin_watch(const char *const *argv)
{
    CLEANUP(watcher_free) Watcher watcher = {inotify_init1(IN_CLOEXEC | IN_NONBLOCK), argv[1]};
    watcher.is_recursive = strchr(argv[2], 'r');
    watcher.wants_entries = strchr(argv[2], 'e');
    return watcher.inotify < 0 || watch_tree(&watcher, "", false) < 0 || watch(&watcher) < 0 ? errno
                                                                                             : 0;
}
