/* One intercepted call: reading its arguments out of the caller, and answering it. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/util.h"

typedef enum {
    REQUEST_RENAME,
    REQUEST_UNLINK,
    REQUEST_RMDIR,
    REQUEST_CREATE, /* open with O_CREAT and O_EXCL */
    REQUEST_CHMOD,
    REQUEST_CREATE_SETID, /* in an image: open with O_CREAT, and a setuid or setgid mode */
    REQUEST_TIMES,
} RequestKind;

/* Such a call never continues: the kernel's own lookup could lead to another file than ours. */
static inline bool sets_id_bit(RequestKind kind)
{
    return kind == REQUEST_CHMOD || kind == REQUEST_CREATE_SETID;
}

/* An answer is the call's return value, a negative errno, or this: the kernel makes the call. */
enum {
    ANSWER_CONTINUE = INT_MIN
};

/* Enough to answer a call by. */
typedef struct {
    int listener;
    uint64_t id;
    RequestKind kind;
} Notification;

typedef struct {
    int dirfd; /* the caller's number, or AT_FDCWD */
    int base;  /* where `text` starts, once request_open_base has opened it; else -1 */
    char text[PATH_MAX];
} RequestPath;

typedef struct {
    Notification notification;
    pid_t thread;
    RequestPath path;
    RequestPath new_path; /* of a rename */
    unsigned flags;
    mode_t mode;
} Request;

/* False if there is nothing more to do: the caller has gone, or has had its answer. */
bool request_receive(int listener, bool in_image, Request *request);
void request_close(Request *request);

void notification_answer(const Notification *notification, int answer);
/* False once the caller has been killed. Until then, its thread id cannot have been reused. */
bool notification_is_pending(const Notification *notification);

/* These return -1 with errno set. */

int request_open_base(const Request *request, RequestPath *path);
/*
 * An O_PATH descriptor for `text`, which starts where `path` does. It follows no magic link, since
 * /proc/self would be ours. `resolve` has further flags for openat2.
 */
int request_resolve(const RequestPath *path, const char *text, int flags, uint64_t resolve);
/* Gives the caller a copy of a descriptor, and returns its number there. */
int request_send_fd(const Request *request, int fd);
