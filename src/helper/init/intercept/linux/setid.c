/*
 * What root's commands make is root's on the host, so a setgid program would give its group to
 * anybody there. On a folder the bit is harmless and much used, but a filter cannot tell the two
 * apart. So the worker opens the file, and changes the mode of just what it has looked at.
 *
 * In an image the same goes for every user, and for the setuid bit.
 */
#include "helper/init/intercept/linux/worker.h"

#include <fcntl.h>

#include "os/linux/keyed.h"

int setid_chmod(const Worker *worker)
{
    const Request *request = worker->request;
    if (request->flags & ~(unsigned)(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    int flags = request->flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0;
    AUTO_CLOSE int file = request_resolve(&request->path, request->path.text, flags, 0);
    struct stat info;
    if (file < 0 || fstat(file, &info) < 0)
        return -errno;
    if (S_ISLNK(info.st_mode))
        return -EOPNOTSUPP;
    /* The kernel too drops the bit without an error, for a caller outside the file's group. */
    mode_t mode = request->mode & ~(mode_t)(S_ISUID | (S_ISDIR(info.st_mode) ? 0 : S_ISGID));
    return worker_chmod(worker, file, mode) < 0 ? -errno : 0;
}

/* Only a new file, as archivers make it. We must not open for a caller what exists already. */
int setid_create(const Worker *worker)
{
    const Request *request = worker->request;
    AUTO_ENTRY(entry);
    if (entry_open(&request->path, &entry) < 0)
        return -errno;
    if (entry.has_slash || request->flags & O_PATH)
        return -EINVAL;
    mode_t mode = request->mode & ~(mode_t)(S_ISUID | S_ISGID) & ~worker->umask;
    AUTO_CLOSE int file = (int)keyed_syscall(SYS_openat, entry.parent, (long)entry.name,
                                             request->flags | O_EXCL, mode, 0);
    if (file < 0)
        return errno == EEXIST && !(request->flags & O_EXCL) ? -EPERM : -errno;
    int theirs = request_send_fd(request, file);
    return theirs < 0 ? -errno : theirs;
}
