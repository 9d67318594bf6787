#include "helper/builtin/context.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/tree.h"
#include "wire/stream.h"

/* A FIFO that a command has put there must not block us. */
static int open_regular(const char *path, int flags)
{
    AUTO_ARENA Arena arena = {0};
    if (tree_make(AT_FDCWD, path_parent(&arena, path), 0777) < 0)
        return -1;
    AUTO_CLOSE int fd = open(path, flags | O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    errno = ENODEV;
    return S_ISREG(info.st_mode) ? take_fd(&fd) : -1;
}

/* One write, so that several writers never mix. A short one has met a limit, and is taken back. */
static int write_whole(int fd, const char *data, size_t size)
{
    ssize_t written = write(fd, data, size);
    if (written < 0)
        return errno;
    if ((size_t)written == size)
        return 0;
    off_t start = lseek(fd, 0, SEEK_CUR) - written;
    int cause = write(fd, data + written, 1) < 0 ? errno : ENOSPC;
    best_effort(ftruncate(fd, start));
    return cause;
}

static int receive_into(const char *const *argv, int flags)
{
    size_t size = strtoull(argv[2], NULL, 10);
    AUTO_FREE char *data = malloc(size + 1);
    if (!data || stream_read(STREAM_FD, data, size) < 0)
        return errno;
    signal(SIGXFSZ, SIG_IGN);
    AUTO_CLOSE int fd = open_regular(argv[1], flags);
    if (fd < 0)
        return errno;
    int cause = write_whole(fd, data, size);
    if (cause && (flags & O_EXCL))
        unlink(argv[1]);
    return cause;
}

int builtin_file_append(const char *const *argv)
{
    return receive_into(argv, O_APPEND);
}

int builtin_file_new(const char *const *argv)
{
    return receive_into(argv, O_EXCL);
}

int builtin_file_rename(const char *const *argv)
{
    return rename(argv[1], argv[2]) < 0 ? errno : 0;
}
