#include "os/nofollow.h"

#include <fcntl.h>

#include "os/place.h"

/* The kernel refuses the two flags together. */
int open_nofollow(const char *path, int flags)
{
    return open(path, (flags & ~O_NOFOLLOW) | O_NOFOLLOW_ANY | O_CLOEXEC);
}

int place_open(int folder, const char *path)
{
    return openat(folder, path, O_EVTONLY | O_NONBLOCK | O_NOFOLLOW_ANY | O_CLOEXEC);
}
