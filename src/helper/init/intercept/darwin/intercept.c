/* macOS has no seccomp, and none of the mounts that call for this. */
#include "helper/init/intercept/intercept.h"

bool intercept_is_on(void)
{
    return false;
}

int intercept_fd(void)
{
    return -1;
}

void intercept_take(const Mounts *mounts UNUSED)
{
}

bool intercept_has_workers(void)
{
    return false;
}

bool intercept_is_worker(pid_t pid UNUSED)
{
    return false;
}

void intercept_reaped(pid_t pid UNUSED)
{
}
