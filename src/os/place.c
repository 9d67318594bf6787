#include "os/place.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/io.h"
#include "os/file.h"

#ifdef O_PATH
#define O_PLACE O_PATH
#else
#define O_PLACE (O_EVTONLY | O_NONBLOCK)
#endif

bool place_next_name(const char **path, char name[NAME_MAX + 2])
{
    *path += strspn(*path, "/");
    size_t length = strcspn(*path, "/");
    /* One that is too long stays too long, for the kernel to refuse. */
    size_t kept = MIN(length, NAME_MAX + 1);
    memcpy(name, *path, kept);
    name[kept] = '\0';
    *path += length;
    return **path != '\0';
}

int place_create(int folder, const char *name, bool is_folder)
{
    return is_folder ? mkdirat(folder, name, 0755) : file_make_at(folder, name, 0644);
}

static int make_one(int folder, const char *name, bool is_folder)
{
    struct stat info;
    if (place_create(folder, name, is_folder) < 0) {
        if (errno != EEXIST || fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            return -1;
        if ((info.st_mode & S_IFMT) != (is_folder ? S_IFDIR : S_IFREG) &&
            (unlinkat(folder, name, S_ISDIR(info.st_mode) ? AT_REMOVEDIR : 0) < 0 ||
             place_create(folder, name, is_folder) < 0))
            return -1;
    }
    return openat(folder, name, O_NOFOLLOW | O_CLOEXEC | (is_folder ? O_FOLDER : O_PLACE));
}

int place_make_parent(int folder, const char *path, const char **name)
{
    AUTO_CLOSE int at = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    char step[NAME_MAX + 2];
    for (*name = path; at >= 0 && place_next_name(&path, step); *name = path + 1) {
        AUTO_CLOSE int parent = at;
        at = openat(parent, step, O_FOLDER | O_NOFOLLOW | O_CLOEXEC);
        if (at < 0)
            at = make_one(parent, step, true);
    }
    return take_fd(&at);
}

int place_make(int folder, const char *path, bool is_folder)
{
    if (folder < 0 || !strchr(path, '/'))
        return folder < 0 ? -1 : make_one(folder, path, is_folder);
    const char *name = NULL;
    AUTO_CLOSE int parent = place_make_parent(folder, path, &name);
    return parent < 0 ? -1 : make_one(parent, name, is_folder);
}

int place_write(int folder, const char *name, const char *content, size_t size)
{
    mode_t mode = size > 2 && memcmp(content, "#!", 2) == 0 ? 0755 : 0644;
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno == EEXIST ? 0 : -1;
    return write_all(fd, content, size);
}

int place_link(int folder, const char *name, const char *target)
{
    return symlinkat(target, folder, name) < 0 && errno != EEXIST ? -1 : 0;
}
