#include "os/nofollow.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/util.h"

int open_nofollow(const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    /* Old kernels and old container profiles lack the call, and can vouch only for the last name.
     */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        return open(path, flags | O_CLOEXEC | O_NOFOLLOW);
    return fd;
}
