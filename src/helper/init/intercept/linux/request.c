#include "helper/init/intercept/linux/request.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "os/linux/keyed.h"
#include "os/linux/proc.h"

enum {
    SMALLEST_PAGE = 4096,
    /* openat2 gives up when a rename anywhere races with its walk through "..". */
    RESOLVE_ATTEMPTS = 8,
};

/* Where a call has each argument, counted from 1. It lacks those that are 0. */
typedef struct {
    int number;
    RequestKind kind;
    uint8_t dirfd, path, new_dirfd, new_path, flags, mode;
} Signature;

static const Signature signatures[] = {
#ifdef SYS_rename
    {SYS_rename, REQUEST_RENAME, .path = 1, .new_path = 2},
    {SYS_unlink, REQUEST_UNLINK, .path = 1},
    {SYS_rmdir, REQUEST_RMDIR, .path = 1},
    {SYS_open, REQUEST_CREATE, .path = 1, .flags = 2, .mode = 3},
    {SYS_chmod, REQUEST_CHMOD, .path = 1, .mode = 2},
#endif
#ifdef SYS_renameat
    {SYS_renameat, REQUEST_RENAME, .dirfd = 1, .path = 2, .new_dirfd = 3, .new_path = 4},
#endif
    {SYS_renameat2, REQUEST_RENAME, .dirfd = 1, .path = 2, .new_dirfd = 3, .new_path = 4,
     .flags = 5},
    {SYS_unlinkat, REQUEST_UNLINK, .dirfd = 1, .path = 2, .flags = 3},
    {SYS_openat, REQUEST_CREATE, .dirfd = 1, .path = 2, .flags = 3, .mode = 4},
    {SYS_utimensat, REQUEST_TIMES, .dirfd = 1, .path = 2},
    {SYS_fchmod, REQUEST_CHMOD, .dirfd = 1, .mode = 2},
    {SYS_fchmodat, REQUEST_CHMOD, .dirfd = 1, .path = 2, .mode = 3},
    {SYS_fchmodat2, REQUEST_CHMOD, .dirfd = 1, .path = 2, .mode = 3, .flags = 4},
};

/* A page at a time, because the one after the text's end may not be mapped. */
static bool read_text(pid_t thread, uint64_t address, char text[PATH_MAX])
{
    for (size_t done = 0; done < PATH_MAX;) {
        size_t size = MIN(PATH_MAX - done, SMALLEST_PAGE - (address + done) % SMALLEST_PAGE);
        struct iovec ours = {text + done, size};
        struct iovec theirs = {(void *)(uintptr_t)(address + done), size};
        if (process_vm_readv(thread, &ours, 1, &theirs, 1, 0) != (ssize_t)size)
            return false;
        if (memchr(text + done, '\0', size))
            return true;
        done += size;
    }
    return false;
}

/* This is how glibc and gnulib change the mode of an O_PATH descriptor. */
static void take_own_descriptor(RequestPath *path)
{
    static const char prefix[] = "/proc/self/fd/";
    if (!starts_with(path->text, prefix))
        return;
    char *number = path->text + strlen(prefix);
    char *rest = number + strspn(number, "0123456789");
    if (rest == number || rest > number + 9 || (*rest && *rest != '/'))
        return;
    path->dirfd = (int)strtol(number, NULL, 10);
    rest += strspn(rest, "/");
    memmove(path->text, rest, strlen(rest) + 1);
}

static uint64_t argument(const struct seccomp_notif *raw, uint8_t place)
{
    return place ? raw->data.args[place - 1] : 0;
}

/* Returns 0, or the errno that the kernel would give. */
static int read_path(const struct seccomp_notif *raw, uint8_t dirfd, uint8_t text,
                     bool may_be_empty, RequestPath *path)
{
    path->dirfd = dirfd ? (int)argument(raw, dirfd) : AT_FDCWD;
    path->text[0] = '\0';
    if (!text)
        return dirfd && path->dirfd < 0 ? EBADF : 0;
    if (!read_text((pid_t)raw->pid, argument(raw, text), path->text))
        return errno == EPERM ? EPERM : EFAULT;
    if (!*path->text && !may_be_empty)
        return ENOENT;
    take_own_descriptor(path);
    return 0;
}

static int read_arguments(const struct seccomp_notif *raw, const Signature *call, Request *request)
{
    request->notification.kind = call->kind;
    request->flags = (unsigned)argument(raw, call->flags);
    if (call->kind == REQUEST_UNLINK && request->flags == AT_REMOVEDIR)
        request->notification.kind = REQUEST_RMDIR;
    request->mode = (mode_t)argument(raw, call->mode) & 07777;
    bool may_be_empty = call->kind == REQUEST_CHMOD && (request->flags & AT_EMPTY_PATH);
    return read_path(raw, call->dirfd, call->path, may_be_empty, &request->path)
               ?: read_path(raw, call->new_dirfd, call->new_path, false, &request->new_path);
}

bool request_receive(int listener, bool in_image, Request *request)
{
    request->path.base = request->new_path.base = -1;
    struct seccomp_notif raw = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &raw) < 0)
        return false;
    /* REQUEST_CHMOD never continues, so a call that the table lacks is refused. */
    request->notification = (Notification){listener, raw.id, REQUEST_CHMOD};
    request->thread = (pid_t)raw.pid;
    int problem = ENOSYS;
    for (size_t i = 0; i < COUNT(signatures); i++)
        if (signatures[i].number == raw.data.nr)
            problem = read_arguments(&raw, &signatures[i], request);
    RequestKind *kind = &request->notification.kind;
    if (in_image && *kind == REQUEST_CREATE && request->mode & (S_ISUID | S_ISGID))
        *kind = REQUEST_CREATE_SETID;
    if (problem)
        notification_answer(&request->notification,
                            sets_id_bit(*kind) ? -problem : ANSWER_CONTINUE);
    return !problem;
}

void request_close(Request *request)
{
    close_fd(&request->path.base);
    close_fd(&request->new_path.base);
}

void notification_answer(const Notification *notification, int answer)
{
    if (answer == ANSWER_CONTINUE && sets_id_bit(notification->kind))
        answer = -EPERM;
    struct seccomp_notif_resp response = {.id = notification->id};
    if (answer == ANSWER_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (answer < 0)
        response.error = answer;
    else
        response.val = answer;
    while (ioctl(notification->listener, SECCOMP_IOCTL_NOTIF_SEND, &response) < 0 && errno == EINTR)
        continue;
}

bool notification_is_pending(const Notification *notification)
{
    return ioctl(notification->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &notification->id) == 0;
}

int request_open_base(const Request *request, RequestPath *path)
{
    char descriptor[32];
    snprintf(descriptor, sizeof descriptor, "fd/%d", path->dirfd);
    const char *link = *path->text == '/' ? "root" : path->dirfd == AT_FDCWD ? "cwd" : descriptor;
    if (path->base < 0)
        path->base = proc_open(request->thread, link, O_PATH);
    return path->base;
}

int request_resolve(const RequestPath *path, const char *text, int flags, uint64_t resolve)
{
    if (!*text)
        return fcntl(path->base, F_DUPFD_CLOEXEC, 0);
    struct open_how how = {.flags = (uint64_t)(flags | O_PATH | O_CLOEXEC),
                           .resolve = resolve | RESOLVE_NO_MAGICLINKS |
                                      (*text == '/' ? RESOLVE_IN_ROOT : 0)};
    long fd = -1;
    for (int left = resolve & RESOLVE_CACHED ? 1 : RESOLVE_ATTEMPTS; left > 0; left--) {
        fd = keyed_syscall(SYS_openat2, path->base, (long)text, (long)&how, sizeof how, 0);
        if (fd >= 0 || errno != EAGAIN)
            break;
    }
    return (int)fd;
}

int request_send_fd(const Request *request, int fd)
{
    struct seccomp_notif_addfd copy = {.id = request->notification.id,
                                       .srcfd = (uint32_t)fd,
                                       .newfd_flags = request->flags & O_CLOEXEC};
    return ioctl(request->notification.listener, SECCOMP_IOCTL_NOTIF_ADDFD, &copy);
}
