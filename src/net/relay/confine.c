#include "net/relay/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/netlink.h>

#include "base/util.h"
#include "os/linux/capabilities.h"

enum {
    NOBODY = 65534,
    LANDLOCK_FIRST_RIGHTS = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1,
};

/* What the C library's resolver and its modules read. The two files are often links elsewhere. */
static const char *const resolver_paths[] = {
    "/etc", "/usr", "/lib", "/lib64", "/nix/store", "/gnu/store", "/etc/hosts",
};

typedef struct {
    int call;
    unsigned test_count;
    struct scmp_arg_cmp tests[2];
} Permit;

/* clang-format off */
#define CALL(name) {SCMP_SYS(name)}
#define LOW_BITS(index, mask, value) {index, SCMP_CMP_MASKED_EQ, mask, value}
#define IS(index, value) LOW_BITS(index, UINT32_MAX, value)
#define SOCKET(family, type) {SCMP_SYS(socket), 2, {IS(0, family), LOW_BITS(1, 0xf, type)}}

static const Permit common_permits[] = {
    SOCKET(AF_INET, SOCK_STREAM), SOCKET(AF_INET6, SOCK_STREAM),
    CALL(bind), CALL(connect), CALL(setsockopt), CALL(recvfrom), CALL(sendmsg), CALL(close),
    CALL(poll), CALL(ppoll), CALL(brk), CALL(mmap), CALL(munmap), CALL(madvise),
    CALL(clock_gettime), CALL(restart_syscall), CALL(sigaltstack), CALL(exit_group),
};

/* No Unix socket: the session's bus would start any program for whoever took the relay over. */
static const Permit relay_permits[] = {
    SOCKET(AF_INET, SOCK_DGRAM), SOCKET(AF_INET6, SOCK_DGRAM),
    {SCMP_SYS(socket), 2, {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
    CALL(listen), CALL(accept4), CALL(shutdown), CALL(getsockopt), CALL(getsockname),
    CALL(sendto), CALL(sendmmsg), CALL(recvmsg), CALL(read), CALL(write), CALL(writev),
    CALL(splice), CALL(pipe2), CALL(epoll_ctl), CALL(epoll_wait), CALL(epoll_pwait), CALL(wait4),
    {SCMP_SYS(ioctl), 1, {IS(1, FIONREAD)}}, {SCMP_SYS(ioctl), 1, {IS(1, TIOCOUTQ)}},
    {SCMP_SYS(fcntl), 1, {IS(1, F_SETPIPE_SZ)}}, {SCMP_SYS(fcntl), 1, {IS(1, F_GETFL)}},
    /* Threads that look up names. */
    {SCMP_SYS(clone), 1, {LOW_BITS(0, CLONE_THREAD, CLONE_THREAD)}},
    CALL(futex), CALL(set_robust_list), CALL(rseq), CALL(rt_sigaction), CALL(rt_sigprocmask),
    CALL(mprotect), CALL(mremap), CALL(exit), CALL(gettid), CALL(getpid), CALL(sched_getaffinity),
    {SCMP_SYS(openat), 1, {LOW_BITS(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)}},
    CALL(fstat), CALL(newfstatat), CALL(statx), CALL(lseek), CALL(pread64), CALL(uname),
    CALL(getrandom), CALL(gettimeofday),
    CALL(stat), /* glibc before 2.33 looks at resolv.conf with it */
};
/* clang-format on */

static int add_permits(scmp_filter_ctx filter, const Permit *permits, size_t count)
{
    int result = 0;
    for (const Permit *permit = permits; permit < permits + count && result == 0; permit++)
        result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, permit->call, permit->test_count,
                                        permit->tests);
    return result;
}

/* The rest give ENOSYS, on which the C library falls back, as it does from clone3 to clone. */
static int limit_calls(const Permit *permits, size_t count)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (!filter)
        return -1;
    int result = add_permits(filter, common_permits, COUNT(common_permits))
                     ?: add_permits(filter, permits, count) ?: seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result < 0 ? -1 : 0;
}

static int limit_capabilities(uint32_t kept)
{
    return keep_capabilities(kept) < 0 ? -1 : prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

/* In a user namespace that maps root alone there is nobody else to become. */
static int leave_root(void)
{
    if (geteuid() != 0)
        return 0;
    best_effort(setgroups(0, NULL));
    if (setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0)
        return 0;
    return errno == EINVAL || errno == EPERM ? 0 : -1;
}

static void allow_reading(int ruleset, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE, fd};
    best_effort(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
}

/* Without Landlock, the filter on system calls still keeps every file from being changed. */
static int limit_files(void)
{
    struct landlock_ruleset_attr rights = {.handled_access_fs = LANDLOCK_FIRST_RIGHTS};
    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rights, sizeof rights, 0);
    if (ruleset < 0)
        return 0;
    for (size_t at = 0; at < COUNT(resolver_paths); at++)
        allow_reading(ruleset, resolver_paths[at]);

    /* Its folder, since a network manager replaces the file when the network changes. */
    AUTO_FREE char *settings = realpath("/etc/resolv.conf", NULL);
    if (settings) {
        *strrchr(settings, '/') = '\0';
        allow_reading(ruleset, *settings ? settings : "/etc/resolv.conf");
    }
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

int confine_hide_memory(void)
{
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

int confine_relay(void)
{
    if (leave_root() < 0 || limit_capabilities(0) < 0 || confine_hide_memory() < 0 ||
        limit_files() < 0)
        return -1;
    return limit_calls(relay_permits, COUNT(relay_permits));
}

int confine_broker(void)
{
    if (limit_capabilities(1U << CAP_NET_ADMIN) < 0 || confine_hide_memory() < 0)
        return -1;
    return limit_calls(NULL, 0);
}
