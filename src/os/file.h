/* What the systems offer for files under different names. These return -1 with errno set. */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

typedef struct {
    mode_t mode; /* only the type is sure */
    uint64_t inode;
    struct timespec born; /* 0 where the file system keeps none */
} FileIdentity;

/* Of a link itself. */
int file_identify(const char *path, FileIdentity *identity);
/* Makes sure that a folder's identity does not change when it is first written. */
void folder_settle(const char *path);

/* `type` is the entry's d_type, which some file systems leave at DT_UNKNOWN. */
typedef void EntryVisitor(void *context, const char *name, int type);

static inline bool may_be_folder(int type)
{
    return type == DT_DIR || type == DT_UNKNOWN;
}

/*
 * Visits the entries of an open folder, and returns 1 if it stopped because there are more than
 * `limit`. Unlike readdir, it does not fetch a thousand entries to deliver the first.
 */
int folder_visit(int folder, size_t limit, EntryVisitor *visit, void *context);

/* Whether a FUSE or network file system is mounted here, which may have stopped answering. */
bool folder_may_stall(const char *path);

/* Takes room on the disk for a file of this size, and changes neither its size nor its content. */
int file_reserve(int fd, off_t size);
/* A file without a name that holds these bytes, open at its start. It need not be able to grow. */
int file_make_unnamed(const void *data, size_t size);
/* Lets nobody change such a file any more. Darwin cannot. */
int file_seal(int fd);
/* A new empty file. */
int file_make_at(int folder, const char *name, mode_t mode);

/*
 * Where several spellings name one file, as with case on macOS: rewrites a path that exists, and
 * has no link before its end, into the kernel's own. Returns its new length.
 */
size_t file_respell(char path[PATH_MAX], size_t length);
