#include "os/cgroup.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

bool is_cgroup(const char *path)
{
    struct statfs info;
    return statfs(path, &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC;
}

static bool has_mark(const char *path, const char *name)
{
    char value = '\0';
    return getxattr(path, name, &value, 1) == 1 && value == '1';
}

/* Only root can read the second, which is all that systemd sets before version 251. */
bool cgroup_is_marked_delegated(const char *path)
{
    return has_mark(path, "user.delegate") || has_mark(path, "trusted.delegate");
}
