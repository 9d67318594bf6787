/*
 * What root's commands make is root's on the host, so a setgid program would give its group to
 * anybody there. On a folder the bit is harmless and much used, but a filter cannot tell the two
 * apart. So the worker opens the file, and changes the mode of just what it has looked at.
 */
#include "helper/init/intercept/linux/worker.h"

#include <fcntl.h>

int setgid_chmod(const Worker *worker)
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
    mode_t mode = S_ISDIR(info.st_mode) ? request->mode : request->mode & ~(mode_t)S_ISGID;
    return worker_chmod(worker, file, mode) < 0 ? -errno : 0;
}
