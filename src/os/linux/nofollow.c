#include "os/nofollow.h"

#include <fcntl.h>

#include "base/util.h"
#include "os/linux/syscalls.h"
#include "os/place.h"

int open_nofollow(const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    int fd = openat2(AT_FDCWD, path, &how, sizeof how);
    /* Without openat2, as in old containers, only the last component can be checked. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        return open(path, flags | O_CLOEXEC | O_NOFOLLOW);
    return fd;
}

/* Where a sandbox around us refuses openat2. */
static int place_open_by_steps(int folder, const char *path)
{
    AUTO_CLOSE int at = openat(folder, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    char name[NAME_MAX + 2];
    for (bool more = true; more && at >= 0;) {
        more = place_next_name(&path, name);
        AUTO_CLOSE int parent = at;
        at = openat(parent, *name ? name : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return take_fd(&at);
}

int place_open(int folder, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    int place = openat2(folder, path, &how, sizeof how);
    return place < 0 && errno == ENOSYS ? place_open_by_steps(folder, path) : place;
}
