#include "helper/own_init.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "helper/stages.h"
#include "helper/walls/linux/stage_native.h"
#include "os/linux/syscalls.h"
#include "os/socket.h"

#define TITLE "hutch-init"

static Identity identity;

/* `doctor --install-apparmor-profile` gives the command a profile whose name starts so. */
static bool has_own_profile(void)
{
    char label[sizeof "hutch-"] = "";
    AUTO_CLOSE int fd = open("/proc/self/attr/current", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, label, sizeof label - 1) > 0 && same(label, "hutch-");
}

static bool may_clone(void)
{
#ifdef __SANITIZE_THREAD__
    return false; /* it has a thread of its own */
#endif
    /* Where AppArmor restricts user namespaces, hutch-init may have a profile that we lack. */
    char value = '0';
    AUTO_CLOSE int setting =
        open("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", O_RDONLY | O_CLOEXEC);
    bool is_free = setting < 0 ? errno == ENOENT : read(setting, &value, 1) == 1 && value == '0';
    return is_free || has_own_profile();
}

/* Wipes the caller's arguments and environment, which /proc/1 would show to every command. */
static void forget_caller(char **argv)
{
    char *title = argv[0];
    size_t size = strlen(title) + 1;
    for (char **word = argv + 1; *word; word++)
        size += strlen(*word) + 1;
    explicit_bzero(title, size);
    snprintf(title, size - 1, "%s", TITLE);
    /* Without a NUL at its end, it is shown only up to the first one. */
    title[size - 1] = ' ';
    for (char **entry = environ; *entry; entry++)
        explicit_bzero(*entry, strlen(*entry));
    *environ = NULL;
}

/* As program_spawn would have left a new program. A process starts with no signal handler. */
static int detach(int lifeline)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < LIFELINE_FD; fd++)
        if (dup2(null, fd) < 0)
            return -1;
    if (dup2(lifeline, LIFELINE_FD) < 0 || setsid() < 0 || prctl(PR_SET_NAME, TITLE) < 0)
        return -1;
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

static int stage_own_init(Setup *setup, Error *err)
{
    if (identity_begin_as_clone(&identity, setup, err) < 0)
        return -1;
    return native_init(setup, &identity, err);
}

/*
 * A scheduler may queue a clone behind its parent although another core is idle, and then the two
 * take turns. This moves it once, and binds it to nothing.
 */
static void move_to_another_core(pid_t pid)
{
    cpu_set_t all;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof all, &all) < 0 || CPU_COUNT(&all) < 2)
        return;
    cpu_set_t others = all;
    CPU_CLR((size_t)here, &others);
    /* Commands would inherit the narrower set. */
    if (sched_setaffinity(pid, sizeof others, &others) == 0 &&
        sched_setaffinity(pid, sizeof all, &all) < 0)
        kill(pid, SIGKILL);
}

bool own_init_clone(char **argv, OwnInit *init)
{
    int ends[2];
    if (!may_clone() || socket_pair(SOCK_STREAM, ends) < 0)
        return false;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    identity = identity_of_caller();
    int flags = identity_clone_flags(&identity) | CLONE_PIDFD | SIGCHLD;
    init->pid = (pid_t)syscall(SYS_clone, flags, 0, &init->watch, 0, 0);
    if (init->pid > 0)
        move_to_another_core(init->pid);
    if (init->pid != 0) {
        init->lifeline = init->pid > 0 ? take_fd(&ours) : -1;
        return init->pid > 0;
    }
    forget_caller(argv);
    if (detach(theirs) < 0)
        _exit(125);
    stage_run(stage_own_init);
}
