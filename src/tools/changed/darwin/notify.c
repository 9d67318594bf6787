/* kqueue needs a descriptor for each file, and FSEvents a framework. So folders are polled. */
#include "tools/changed/notify.h"

#include <fcntl.h>

#include "base/util.h"

Notifier *notifier_open(void)
{
    return NULL;
}

void notifier_close(Notifier *notifier UNUSED)
{
}

int notifier_fd(const Notifier *notifier UNUSED)
{
    return -1;
}

int notifier_add(Notifier *notifier UNUSED, int folder UNUSED, bool folders_only UNUSED,
                 size_t in_use UNUSED)
{
    return -1;
}

void notifier_remove(Notifier *notifier UNUSED, int watch UNUSED)
{
}

void notifier_read(Notifier *notifier UNUSED, NoticeHandler handle UNUSED, void *context UNUSED)
{
}

int stat_cached(int folder, const char *name, struct stat *info)
{
    return fstatat(folder, name, info, AT_SYMLINK_NOFOLLOW);
}
