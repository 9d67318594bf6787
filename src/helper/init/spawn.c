#include "helper/init/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/path.h"
#include "helper/builtin/builtin.h"
#include "helper/builtin/bundle.h"
#include "helper/init/cgroup.h"
#include "helper/init/intercept/intercept.h"
#include "helper/init/oom.h"
#include "helper/init/terminal.h"
#include "helper/init/user.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/tree.h"

enum {
    EXTRA_FD = 3,
    REPORT_FD = 4,
};

typedef struct {
    int step; /* a StartStep that failed; START_DONE if `value` is a wait status */
    int value;
} Report;

static uint64_t own_mark;
static uint64_t first_mark;
static uint64_t last_mark;

/*
 * Marks count down, since one can only be lowered. A random start keeps sandboxes' marks apart.
 * 0 if none is left: counting on would give the mark that every process on the host has.
 */
static uint64_t next_mark(void)
{
    if (!first_mark) {
        uint64_t noise = 0;
        best_effort(getentropy(&noise, sizeof noise));
        own_mark = mark_of(0);
        uint64_t top = MIN(own_mark, (uint64_t)1 << 62);
        first_mark = last_mark = top - noise % (top / 2 + 1);
    }
    return last_mark > 2 ? --last_mark : 0;
}

/* The only command of a sandbox needs none, and cannot have one inside another sandbox. */
static bool needs_mark(const Service *service)
{
    return !service->is_alone || !service->setup->traits.single;
}

/* The host's processes have our own mark, or the highest. A mistake here would kill them all. */
bool mark_was_given(uint64_t mark)
{
    return mark != own_mark && mark != RLIM_INFINITY && mark >= last_mark && mark < first_mark;
}

static int set_limits(pid_t pid, const Limits *limits, uint64_t helpers, const Service *service)
{
    /* The watchdog counts the tree's time. The kernel's limit is a backstop for each process. */
    uint64_t seconds = limits->cpu_time_us / 1000000 + 2;
    uint64_t processes =
        service->kernel_counts_processes && limits->processes ? limits->processes + helpers : 0;
    const struct {
        int resource;
        uint64_t soft;
        uint64_t hard;
    } table[] = {
        {RLIMIT_CPU, limits->cpu_time_us ? seconds : 0, seconds + 1},
        {RLIMIT_NPROC, processes, processes},
        {RLIMIT_STACK, limits->stack, UINT64_MAX},
        {RLIMIT_FSIZE, limits->file_size, limits->file_size},
        {RLIMIT_NOFILE, limits->open_files ?: service->open_files,
         limits->open_files ?: UINT64_MAX},
    };
    for (size_t i = 0; i < COUNT(table); i++)
        if (table[i].soft && limit_lower(pid, table[i].resource, table[i].soft, table[i].hard) < 0)
            return -1;
#ifdef RLIMIT_RTPRIO
    /* With a priority above the init's, a command could keep it from ever looking at the clock. */
    if (limit_lower(pid, RLIMIT_RTPRIO, 0, 0) < 0 || limit_lower(pid, RLIMIT_NICE, 0, 0) < 0)
        return -1;
#endif
    return 0;
}

_Noreturn static void report_and_exit(int fd, StartStep step, int value)
{
    Report report = {.step = (int)step, .value = value};
    best_effort(write(fd, &report, sizeof report));
    _exit(127);
}

/* The init's 0, 1 and 2 are the host's /dev/null, which a command has no business holding. */
static int place_stream(const Exec *exec, int stream, int terminal)
{
    if (exec->traits.streams[stream] != STREAM_NULL)
        return dup2(exec->traits.streams[stream] == STREAM_FD ? exec->fds[stream] : terminal,
                    stream);
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return null < 0 ? -1 : dup2(null, stream);
}

/* Everything that the init has open is above the lifeline, so nothing is overwritten too soon. */
static int place_fds(const Exec *exec, int terminal, int report)
{
    for (int stream = 0; stream < 3; stream++)
        if (place_stream(exec, stream, terminal) < 0)
            return -1;
    if ((exec->traits.has_extra ? dup2(exec->fds[EXTRA_FD], EXTRA_FD) : close(EXTRA_FD)) < 0)
        return -1;
    if (dup2(report, REPORT_FD) < 0 || fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) < 0)
        return -1;
    return close_from(REPORT_FD + 1);
}

static int terminal_stream(const Exec *exec)
{
    for (int stream = 0; stream < 3; stream++)
        if (exec->traits.streams[stream] == STREAM_TERMINAL)
            return stream;
    return -1;
}

static bool is_resident(const Exec *exec, const Service *service)
{
    return service->resident && !exec->traits.builtin && terminal_stream(exec) < 0 &&
           service->resident->can_run(exec);
}

static bool runs_our_code(const Exec *exec, const Service *service)
{
    return exec->traits.builtin || terminal_stream(exec) >= 0 || is_resident(exec, service);
}

static bool climbs(const Exec *exec)
{
    return exec->argv.count > 0 && strstr(exec->argv.items[0], "../");
}

/* A path such as app/../venv/bin/python may turn in a folder that is not shown. */
static void execute_by_clean_path(const Exec *exec)
{
    AUTO_ARENA Arena arena = {0};
    const char **argv = exec->argv.items;
    argv[0] = path_clean(&arena, path_join(&arena, exec->cwd, argv[0]));
    execvp(argv[0], (char *const *)argv);
}

_Noreturn static void execute(const Exec *exec, const Service *service)
{
    if (is_resident(exec, service)) {
        close(REPORT_FD);
        service->resident->run(exec);
    }
    const char *const *argv = exec->argv.items;
    environ = (char **)exec->env.items;
    const Builtin *builtin = exec->traits.builtin ? builtin_find(argv[0]) : NULL;
    if (builtin) {
        close(REPORT_FD);
        _exit(builtin->run(argv));
    }
    errno = ENOENT;
    if (!exec->traits.builtin)
        execvp(argv[0], (char *const *)argv);
    if (!exec->traits.builtin && errno == ENOENT && climbs(exec))
        execute_by_clean_path(exec);
    report_and_exit(REPORT_FD, START_EXECUTE, errno);
}

__attribute__((noinline)) _Noreturn static void
become_command(const Exec *exec, const Service *service, uint64_t mark, int terminal, int report)
{
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    if (setsid() < 0 || (needs_mark(service) && mark_set(0, mark) < 0))
        report_and_exit(report, START_PREPARE, errno);
    if (cgroup_enter(exec, 0) < 0)
        report_and_exit(report, START_LIMITS, errno);
    User user = {0};
    if (user_is_other(exec) && user_begin(&user, exec, service->setup) < 0)
        report_and_exit(report, START_USER, errno);
    /* In a namespace of its own it needs its capabilities once more, and then gives up all. */
    if ((service->confine && !user.has_namespace && service->confine() < 0) ||
        place_fds(exec, terminal, report) < 0)
        report_and_exit(report, START_PREPARE, errno);
    if (user_is_other(exec) && user_become(&user, exec, service->setup) < 0)
        report_and_exit(REPORT_FD, START_USER, errno);
    if (runs_our_code(exec, service))
        tree_forget_key();

    if (terminal >= 0) {
        int status = 0;
        int role = terminal_lead(terminal_stream(exec), &status);
        if (role != 0)
            report_and_exit(REPORT_FD, role < 0 ? START_PREPARE : START_DONE,
                            role < 0 ? errno : status);
    }
    if (exec->traits.umask >= 0)
        umask((mode_t)exec->traits.umask);
    Unpacker bundle = {.at = exec->bundle, .end = exec->bundle + exec->bundle_size};
    if (exec->bundle_size && bundle_unpack(exec->cwd, bundle) < 0)
        report_and_exit(REPORT_FD, START_FILES, errno);
    if (chdir(exec->cwd) < 0)
        report_and_exit(REPORT_FD, START_FOLDER, errno);
    if (set_limits(0, &exec->traits.limits, 1 + (terminal >= 0), service) < 0)
        report_and_exit(REPORT_FD, START_LIMITS, errno);
    execute(exec, service);
}

/*
 * vfork saves a fifth of a command's start, but holds the init until the exec. So it is used only
 * while there is no process inside that could stop the child, and with it us. Nor is it for a
 * cgroup, which would charge the child's memory to us, or for calls that we would have to answer.
 */
static bool can_vfork(const Exec *exec, const Service *service)
{
    return !runs_our_code(exec, service) && !user_is_other(exec) && !climbs(exec) &&
           !exec->traits.has_cgroup && !(exec->bundle_size && intercept_is_on()) && !has_children();
}

__attribute__((noinline)) static pid_t start_process(const Exec *exec, const Service *service,
                                                     uint64_t mark, int terminal, int report)
{
    char **our_environment = environ;
    oom_raise_score();
    // NOLINTBEGIN(*vfork,*Vfork): the child frees what it allocates, and never returns
    pid_t pid = can_vfork(exec, service) ? vfork() : fork();
    if (pid == 0)
        become_command(exec, service, mark, terminal, report);
    // NOLINTEND(*vfork,*Vfork)
    oom_restore_score();
    environ = our_environment;
    return pid;
}

static int fork_command(const Exec *exec, const Service *service, Child *child, Error *err)
{
    AUTO_CLOSE int master = -1;
    AUTO_CLOSE int terminal = -1;
    if (terminal_stream(exec) >= 0 && terminal_open(exec, &master, &terminal) < 0)
        return fail_errno(err, "open a terminal inside");
    int ends[2];
    if (pipe_make(ends) < 0)
        return fail_errno(err, "make a pipe inside");
    AUTO_CLOSE int report = ends[0];
    AUTO_CLOSE int reporter = ends[1];

    child->pid = set_nonblocking(report) < 0
                     ? -1
                     : start_process(exec, service, child->mark, terminal, reporter);
    if (child->pid < 0)
        return fail_errno(err, "start a process inside");
    tree_note(child->pid, child->mark);
    child->report = take_fd(&report);
    child->master = take_fd(&master);
    return 0;
}

/* The pid came from inside, so it must be a live child of ours that leads its own session. */
static int adopt(const Exec *exec, const Service *service, Child *child, Error *err)
{
    pid_t pid = exec->traits.adopt_pid;
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0 ||
        getsid(pid) != pid || mark_of(pid) <= child->mark)
        return fail(err, "adoption", "process %d does not wait to be taken over", pid);

    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int streams[3];
    for (size_t i = 0; i < COUNT(streams); i++)
        streams[i] = exec->fds[i] >= 0 ? exec->fds[i] : null;
    /* A cgroup can be read and removed only once the process is really gone. */
    struct iovec go = {exec->traits.has_cgroup ? "\0" : "\1", 1};
    if (mark_set(pid, child->mark) < 0 || set_limits(pid, &exec->traits.limits, 1, service) < 0 ||
        cgroup_enter(exec, pid) < 0 ||
        socket_send(exec->fds[EXTRA_FD], &go, 1, streams, COUNT(streams)) < 0)
        return fail_errno_as(err, "adoption", "take over process %d", pid);
    child->pid = pid;
    return 0;
}

int spawn_command(const Exec *exec, const Service *service, Child *child, Error *err)
{
    *child = (Child){.mark = next_mark(), .report = -1, .master = -1};
    if (!child->mark && needs_mark(service)) {
        fail(err, "limit", "the hard limit on file locks is too low to tell commands apart by");
        return with_fix(err, "raise it: ulimit -H -x unlimited");
    }
    return (exec->traits.adopt_pid > 0 ? adopt : fork_command)(exec, service, child, err);
}

void spawn_read_report(int report, Outcome *outcome)
{
    for (Report line; report >= 0 && read(report, &line, sizeof line) == sizeof line;) {
        if (line.step == START_DONE) {
            outcome->wait_status = line.value;
        } else {
            outcome->failed_step = line.step;
            outcome->failed_errno = line.value;
        }
    }
}
