/* There are none, so the watchdog keeps every limit. */
#include "os/cgroup.h"

#include "base/util.h"

bool is_cgroup(const char *path UNUSED)
{
    return false;
}

bool cgroup_is_marked_delegated(const char *path UNUSED)
{
    return false;
}
