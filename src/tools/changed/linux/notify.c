/*
 * A user's inotify instances and watches are few, and the user's editor and the dev servers inside
 * need them too. So all workspaces together take at most a quarter of the instances and half of the
 * watches. That allowance is cut into shares. A Notifier holds one, or more for a large tree.
 *
 * A share is held by binding an abstract socket name, which the kernel frees when its holder dies.
 * Nothing listens there. Whoever else takes those names only makes hutch poll.
 */
#include "tools/changed/notify.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/un.h>

#include "base/io.h"

enum {
    MOST_SHARES = 64,
    FOLDER_EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR,
    FILE_EVENTS = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_EXCL_UNLINK,
};

struct Notifier {
    int fd;
    size_t all_shares;
    size_t watches_per_share;
    size_t share_count;
    int shares[MOST_SHARES];
};

static size_t read_limit(const char *path, size_t usual)
{
    AUTO_BUF Buf text = {0};
    return read_file_at(AT_FDCWD, path, &text, 64) < 0 ? usual : strtoul(buf_text(&text), NULL, 10);
}

static bool take_share(Notifier *notifier)
{
    AUTO_CLOSE int share = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (size_t i = 0; share >= 0 && i < notifier->all_shares; i++) {
        struct sockaddr_un name = {AF_UNIX};
        int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "hutch-inotify-%u-%zu",
                              geteuid(), i);
        socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
        if (bind(share, (struct sockaddr *)&name, size) == 0) {
            notifier->shares[notifier->share_count++] = take_fd(&share);
            return true;
        }
    }
    return false;
}

Notifier *notifier_open(void)
{
    size_t instances = read_limit("/proc/sys/fs/inotify/max_user_instances", 128);
    size_t watches = read_limit("/proc/sys/fs/inotify/max_user_watches", 8192);
    size_t shares = MIN(MIN(instances / 4, watches / 2), MOST_SHARES);
    Notifier *notifier = shares ? malloc(sizeof *notifier) : NULL;
    if (!notifier)
        return NULL;
    *notifier = (Notifier){-1, .all_shares = shares, .watches_per_share = watches / 2 / shares};
    if (take_share(notifier))
        notifier->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (notifier->fd >= 0)
        return notifier;
    notifier_close(notifier);
    return NULL;
}

void notifier_close(Notifier *notifier)
{
    if (!notifier)
        return;
    close_fd(&notifier->fd);
    for (size_t i = 0; i < notifier->share_count; i++)
        close_fd(&notifier->shares[i]);
    free(notifier);
}

int notifier_fd(const Notifier *notifier)
{
    return notifier ? notifier->fd : -1;
}

int notifier_add(Notifier *notifier, int folder, bool folders_only, size_t in_use)
{
    if (in_use >= notifier->share_count * notifier->watches_per_share &&
        (notifier->share_count == MOST_SHARES || !take_share(notifier))) {
        errno = ENOSPC;
        return -1;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", folder);
    return inotify_add_watch(notifier->fd, path, FOLDER_EVENTS | (folders_only ? 0 : FILE_EVENTS));
}

void notifier_remove(Notifier *notifier, int watch)
{
    best_effort(inotify_rm_watch(notifier->fd, watch));
}

static void translate(const struct inotify_event *event, NoticeHandler handle, void *context)
{
    Notice notice = {.watch = event->wd, .name = event->len ? event->name : ""};
    if (event->mask & IN_Q_OVERFLOW)
        notice.kind = NOTICE_OVERFLOW;
    else if (event->mask & IN_IGNORED)
        notice.kind = NOTICE_WATCH_ENDED;
    else if (event->len && (event->mask & IN_ISDIR))
        notice.kind = NOTICE_FOLDER;
    else if (event->len && !(event->mask & (IN_DELETE | IN_MOVED_FROM)))
        notice.kind = event->mask & IN_CLOSE_WRITE ? NOTICE_FILE_CLOSED : NOTICE_FILE_CHANGED;
    else
        return;
    handle(context, &notice);
}

void notifier_read(Notifier *notifier, NoticeHandler handle, void *context)
{
    /* Only what waits now. A busy writer could keep a loop until EAGAIN going for ever. */
    int waiting = 0;
    best_effort(ioctl(notifier->fd, FIONREAD, &waiting));
    _Alignas(struct inotify_event) char events[16384];
    for (ssize_t left = waiting, size; left > 0; left -= size) {
        size = read(notifier->fd, events, sizeof events);
        if (size <= 0)
            return;
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            translate(event, handle, context);
            at += sizeof *event + event->len;
        }
    }
}

int stat_cached(int folder, const char *name, struct stat *info)
{
    struct statx known;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_INO | STATX_MNT_ID, &known) < 0)
        return -1;
    /* The root of a FUSE mount changes its inode number when its server is first asked. */
    bool is_mount = known.stx_attributes & STATX_ATTR_MOUNT_ROOT;
    *info = (struct stat){.st_mode = known.stx_mode,
                          .st_dev = makedev(known.stx_dev_major, known.stx_dev_minor),
                          .st_ino = is_mount ? known.stx_mnt_id : known.stx_ino};
    return 0;
}
