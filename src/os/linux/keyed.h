/* System calls that the filter would refuse or intercept, made with the key from tree_prepare. */
#pragma once

#include <sys/syscall.h>

/* Of Linux 6.6, with one number on every architecture. */
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

/* The key goes as a sixth argument, which none of these calls has. */
long keyed_syscall(long number, long a, long b, long c, long d, long e);

/* Forgets the key, and wipes the copies that calls have left on the stack of the only thread. */
void keyed_erase_key(void);

static inline int keyed_rename(int from, const char *name, int to, const char *new_name,
                               unsigned flags)
{
    return (int)keyed_syscall(SYS_renameat2, from, (long)name, to, (long)new_name, flags);
}

static inline int keyed_unlink(int folder, const char *name, int flags)
{
    return (int)keyed_syscall(SYS_unlinkat, folder, (long)name, flags, 0, 0);
}
