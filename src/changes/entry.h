/*
 * Reading files in trees that a sandbox could have written. Nothing here follows a symbolic link.
 * Failures return -1 with errno set.
 */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/buf.h"

typedef int64_t Time; /* nanoseconds since 1970 */

enum {
    CONTENT_MAX_HASHED = 16 * MIB
};

/* What matters of a `struct stat`. All is 0 for a name that does not exist. */
typedef struct {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    bool linked; /* it has other names too */
    uint64_t size;
    uint64_t inode;
    Time modified;
    Time changed;
} Facts;

/* Clamps the time, since a sandbox can set one that would overflow. */
Time time_from(struct timespec time);
Time time_now(void);
struct timespec time_spec(Time time);

Facts facts_from(const struct stat *info);
/* A missing name is no failure. */
int facts_at(int dir, const char *name, Facts *out);

/* The bits that count as a change, and that are applied: never setuid or setgid. */
static inline mode_t permissions(mode_t mode)
{
    return mode & (S_ISDIR(mode) ? 01777 : 0777);
}

static inline bool same_type(mode_t a, mode_t b)
{
    return (a & S_IFMT) == (b & S_IFMT);
}

/* Paths here are relative to the top of a tree, which is "". */
const char *relative_join(Arena *arena, const char *folder, const char *name);
const char *relative_parent(Arena *arena, const char *path);
bool relative_within(const char *path, const char *folder);

/* openat, for which a link anywhere in the path is ELOOP. */
int open_plainly(int dir, const char *path, int flags);
/* Opens an absolute path to a folder, with O_PATH. */
int open_top(const char *path);
/* Stays beneath `top`, and on its mount. */
int open_beneath(int top, const char *path, int flags);
/* The folder that holds `path`, with O_PATH. */
int open_parent(int top, const char *path);
/* Whether errno says that a name, or a folder on the way to it, is not there. */
bool is_missing(int errnum);

/* Opens a regular file to read, or a symbolic link to read its text. Anything else is EINVAL. */
int content_open(int dir, const char *name, mode_t type);
/* EFBIG if there is more than `limit`. */
int content_read(int fd, mode_t type, Buf *out, size_t limit);
/* 1 if they are equal, 0 if not. */
int content_equal(int a, int b, mode_t type);
/* 64 bits of its SHA-1, and never 0; 0 if it cannot be read or is over CONTENT_MAX_HASHED. */
uint64_t content_hash(int fd, mode_t type);
/* Makes `name` in `dir` with the same content, and keeps holes. Returns it open, with mode 0600. */
int content_copy(int from, mode_t type, int dir, const char *name);

/* Copies extended attributes such as ACLs, as far as it is allowed to. */
void entry_copy_attributes(int from, int to);
/* Compares those that entry_copy_attributes would copy. */
bool entry_has_same_attributes(int a, int b);
/* The whole mode, but setuid and setgid only if the copy has the original's owner and group. */
mode_t mode_for_copy(int copy, const Facts *original);

/* After a kill the file has its old content or the new; if `durable`, also after a crash. */
int replace_file(int dir, const char *name, const Buf *content, bool durable);

typedef struct {
    char text[17];
} Token;

/* Hexadecimal digits that no other call gives. */
Token token_new(void);
bool is_token(const char *text);
/* Empty unless the text, which may be NULL, is a token. */
Token token_from(const char *text);
