/* The kernel's word of changes in folders: inotify on Linux, and none on macOS. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

typedef struct Notifier Notifier;

typedef enum {
    NOTICE_FILE_CHANGED,
    NOTICE_FILE_CLOSED, /* it was open for writing: the only sign of a change through mmap */
    NOTICE_FOLDER,      /* a folder of this name came or went */
    NOTICE_WATCH_ENDED,
    NOTICE_OVERFLOW, /* notices were lost */
} NoticeKind;

typedef struct {
    NoticeKind kind;
    int watch;
    const char *name;
} Notice;

typedef void (*NoticeHandler)(void *context, const Notice *notice);

/* NULL if the system has none to spare. */
Notifier *notifier_open(void);
void notifier_close(Notifier *notifier);
/* Readable while notices wait. -1 for NULL. */
int notifier_fd(const Notifier *notifier);

/*
 * Returns the number of the folder's watch, which is the old one if it has one, or -1.
 * `in_use` is how many the caller holds.
 */
int notifier_add(Notifier *notifier, int folder, bool folders_only, size_t in_use);
void notifier_remove(Notifier *notifier, int watch);
/* Hands over every notice that was waiting at the call. */
void notifier_read(Notifier *notifier, NoticeHandler handle, void *context);

/* The type, device and inode, without asking the server of a FUSE or network mount at `name`. */
int stat_cached(int folder, const char *name, struct stat *info);
