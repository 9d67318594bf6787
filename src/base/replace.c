#include "base/replace.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"

int replace_at(int dir, const char *name, const Buf *content, Replacement how)
{
    AUTO_CLOSE int fd = openat(dir, how.draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, how.mode);
    if (fd < 0)
        return -1;
    if (write_all(fd, content->data, content->size) == 0 && (!how.flush || fsync(fd) == 0) &&
        renameat(dir, how.draft, dir, name) == 0)
        return 0;
    int problem = errno;
    unlinkat(dir, how.draft, 0);
    errno = problem;
    return -1;
}
