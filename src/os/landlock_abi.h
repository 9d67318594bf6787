/* What each version of Landlock added, as far as hutch uses it. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/syscall.h>
#endif

enum {
    LANDLOCK_ABI_REFER = 2, /* before it, no file could be moved to another folder */
    LANDLOCK_ABI_TRUNCATE = 3,
    LANDLOCK_ABI_TCP = 4,
    LANDLOCK_ABI_SCOPES = 6, /* signals and abstract sockets */
    LANDLOCK_ABI_UNIX = 9,   /* sockets that have a path */
};

/* 0, with errno set, if the kernel has no Landlock. */
static inline int landlock_abi(void)
{
#ifdef __linux__
    enum {
        ASK_VERSION = 1
    };
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
    return abi < 0 ? 0 : (int)abi;
#else
    errno = ENOSYS;
    return 0;
#endif
}
