#include "tools/confined/confine.h"

#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/util.h"
#include "os/linux/capabilities.h"

/* None takes a path, an address or a process id, so the uid decides nothing any more. */
static const int allowed_calls[] = {
    SCMP_SYS(recvmsg),     SCMP_SYS(sendmsg),       SCMP_SYS(poll),
    SCMP_SYS(ppoll),       SCMP_SYS(brk),           SCMP_SYS(munmap),
    SCMP_SYS(mremap),      SCMP_SYS(clock_gettime), SCMP_SYS(restart_syscall),
    SCMP_SYS(sigaltstack), SCMP_SYS(exit_group),
};

/* Returns a negative errno. The other calls fail with ENOSYS. */
static int load_filter(scmp_filter_ctx filter)
{
    int result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    for (size_t i = 0; i < COUNT(allowed_calls) && result == 0; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
    return result
               ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                                   SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0))
               ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(madvise), 1,
                                   SCMP_A2(SCMP_CMP_EQ, MADV_DONTNEED))
               ?: seccomp_load(filter);
}

/* A kernel without seccomp says EINVAL, and one that has it looks for the missing program. */
static bool kernel_has_filters(void)
{
    enum {
        MODE_FILTER = 2
    };
    return prctl(PR_SET_SECCOMP, MODE_FILTER, NULL, 0, 0) == 0 || errno != EINVAL;
}

int confine_tools(void)
{
    if (keep_capabilities(0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return -1;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int result = filter ? load_filter(filter) : -ENOMEM;
    seccomp_release(filter);
    /* Without seccomp, a sandbox opens only for a caller who has accepted that it has no filter. */
    if (result < 0 && !kernel_has_filters())
        return 0;
    errno = -result;
    return result < 0 ? -1 : 0;
}
