#include "base/io.h"

#include <fcntl.h>
#include <sys/stat.h>

int write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(count, 0);
    }
    return 0;
}

int read_all(int fd, Buf *out, size_t limit)
{
    for (size_t total = 0; total <= limit;) {
        size_t step = MIN(MAX(total, 4000), MIB);
        char *room = buf_room(out, step);
        if (!room) {
            errno = ENOMEM;
            return -1;
        }
        ssize_t count = read(fd, room, step);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return (int)count;
        buf_resize(out, out->size + (size_t)count);
        total += (size_t)count;
    }
    errno = EFBIG;
    return -1;
}

int read_file_at(int dir, const char *path, Buf *out, size_t limit)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    if (!S_ISREG(info.st_mode)) {
        errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    return read_all(fd, out, limit);
}

int write_text_at(int dir, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : write_all(fd, text, strlen(text));
}

DIR *open_listing(int dir, const char *path)
{
    int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        close_fd(&fd);
    return listing;
}

struct dirent *next_entry(DIR *listing)
{
    struct dirent *entry;
    do
        entry = readdir(listing);
    while (entry && (same(entry->d_name, ".") || same(entry->d_name, "..")));
    return entry;
}

int set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

bool is_passing_trouble(int errnum)
{
    return errnum == ENOMEM || errnum == EMFILE || errnum == ENFILE || errnum == EINTR ||
           errnum == EAGAIN || errnum == EIO;
}
