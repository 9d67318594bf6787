/*
 * inject PROGRAM ARGUMENT...: runs the program once for each line of input, and makes one system
 * call of it or of a descendant fail. It must be PID 1, so that a run that goes wrong reaches no
 * other process, and have a mount namespace, in which $TMPDIR becomes /tmp.
 *
 * A line is PLACE NUMBER NTH ERRNO: that process's NTH call of that number fails, or all of them if
 * NTH is 0. The program's place is "0", and the second child of its first child is "0.1.2". With
 * the place "all", nothing fails and each call is printed as "call PLACE NUMBER NAME [PATH]". A run
 * ends with a line of "end" and the fields of Run.
 *
 * The program raises SIGUSR1 where its launch begins, and may raise SIGUSR2 once that is over.
 * There it is held until all else has ended. A program named "witness" is the command, and is left
 * alone. So is any other process once it has raised SIGUSR1, for a command that executes no
 * program.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_TASKS = 256,
    NAME_SIZE = 64,
    OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
              PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL,
};

typedef struct {
    pid_t pid;             /* 0 once it has ended */
    char place[NAME_SIZE]; /* empty until its parent's fork has been seen */
    char name[NAME_SIZE];
    int children;
    bool is_failing;
} Task;

typedef struct {
    bool fired;
    bool is_late; /* the command had started by then */
    bool hung;    /* or left a process */
    int witness;  /* the bits of its exit codes; -1 if it never started, -2 if it never exited */
    int status;   /* the program's wait status */
} Run;

static struct {
    char place[NAME_SIZE];
    long number;
    long nth;
    long errnum;
    long seen; /* such calls so far */
} fault;

static Task tasks[MAX_TASKS];
static size_t task_count;
static Run run;
static bool is_launching;
static bool is_held;
static volatile sig_atomic_t is_overdue;

static void check(bool condition, const char *what)
{
    if (condition)
        return;
    perror(what);
    exit(2);
}

#if defined(__x86_64__)
static void skip_call(pid_t pid)
{
    ptrace(PTRACE_POKEUSER, pid, offsetof(struct user_regs_struct, orig_rax), -1L);
}

static void set_result(pid_t pid, long value)
{
    ptrace(PTRACE_POKEUSER, pid, offsetof(struct user_regs_struct, rax), value);
}
#elif defined(__aarch64__)
static void skip_call(pid_t pid)
{
    ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof(int)});
}

static void set_result(pid_t pid, long value)
{
    ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &(struct iovec){&value, sizeof value});
}
#else
#error "say how a system call is skipped on this architecture"
#endif

static Task *find_task(pid_t pid)
{
    for (Task *task = tasks; task < tasks + task_count; task++)
        if (task->pid == pid)
            return task;
    return NULL;
}

static Task *add_task(pid_t pid)
{
    check(task_count < MAX_TASKS, "too many processes");
    tasks[task_count] = (Task){.pid = pid};
    return &tasks[task_count++];
}

static bool is_listing(void)
{
    return strcmp(fault.place, "all") == 0;
}

static bool is_witness(const Task *task)
{
    return strcmp(task->name, "witness") == 0;
}

/* Only the process that is to fail stops at its calls, which keeps a run short. */
static void resume(const Task *task, long signal)
{
    bool is_due = !run.fired || fault.nth == 0;
    bool is_wanted = is_listing() || (is_due && strcmp(task->place, fault.place) == 0);
    bool steps = task->is_failing || (is_launching && is_wanted && !is_witness(task));
    ptrace(steps ? PTRACE_SYSCALL : PTRACE_CONT, task->pid, 0, signal);
}

/* A wake-up through a pipe or an eventfd, a wait that does not wait, and a descriptor's flags. */
static bool cannot_fail(const struct __ptrace_syscall_info *call)
{
    uint64_t second = call->entry.args[1];
    uint64_t third = call->entry.args[2];
    return (call->entry.nr == SYS_write && (third == 1 || third == sizeof(uint64_t))) ||
           (call->entry.nr == SYS_wait4 && third & WNOHANG) ||
           (call->entry.nr == SYS_fcntl &&
            (second == F_GETFD || second == F_SETFD || second == F_GETFL));
}

/* Prints the start of the path that a call is about: its first descriptor's, or one in its text. */
static void print_path(pid_t pid, const struct __ptrace_syscall_info *call)
{
    char path[NAME_SIZE] = "";
    struct iovec ours = {path, sizeof path - 1};
    for (int i = 0; i < 2 && *path != '/'; i++)
        process_vm_readv(pid, &ours, 1, &(struct iovec){(void *)call->entry.args[i], ours.iov_len},
                         1, 0);
    char link[NAME_SIZE];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, (int)call->entry.args[0]);
    char opened[NAME_SIZE] = "";
    const char *found = readlink(link, opened, sizeof opened - 1) > 0 ? opened : path;
    for (; *found > ' ' && *found <= '~'; found++)
        putchar(*found);
    putchar('\n');
}

static void read_name(Task *task)
{
    char path[NAME_SIZE];
    snprintf(path, sizeof path, "/proc/%d/comm", task->pid);
    FILE *name = fopen(path, "re");
    if (!name)
        return;
    if (fscanf(name, "%63s", task->name) != 1)
        snprintf(task->name, NAME_SIZE, "?");
    fclose(name);
}

static void on_call(Task *task)
{
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, task->pid, sizeof call, &call);
    if (task->is_failing) {
        set_result(task->pid, -fault.errnum);
        task->is_failing = false;
    }
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY || cannot_fail(&call))
        return;
    if (is_listing()) {
        read_name(task);
        printf("call %s %ld %s ", task->place, (long)call.entry.nr, task->name);
        print_path(task->pid, &call);
    } else if ((long)call.entry.nr == fault.number && (++fault.seen == fault.nth || !fault.nth)) {
        run.fired = task->is_failing = true;
        run.is_late = run.witness != -1;
        /* Linux closes the descriptor even when close fails. */
        if (fault.number != SYS_close)
            skip_call(task->pid);
    }
}

/* The child's first stop may come before or after this. */
static void on_fork(Task *parent)
{
    unsigned long pid = 0;
    if (ptrace(PTRACE_GETEVENTMSG, parent->pid, 0, &pid) < 0)
        return;
    Task *waiting = find_task((pid_t)pid);
    if (!waiting && kill((pid_t)pid, 0) < 0 && errno == ESRCH)
        return;
    Task *child = waiting ?: add_task((pid_t)pid);
    Task from = *parent;
    snprintf(child->place, NAME_SIZE, "%.50s.%d", from.place, ++parent->children);
    memcpy(child->name, from.name, NAME_SIZE);
    if (waiting)
        resume(child, 0);
}

/* A job is run again after an accident. */
static void on_witness(Task *task)
{
    snprintf(task->name, NAME_SIZE, "witness");
    run.witness = run.witness < 0 ? -2 : run.witness;
}

static void on_exec(Task *task)
{
    read_name(task);
    if (is_witness(task))
        on_witness(task);
}

static void on_stop(Task *task, int signal, int event)
{
    bool is_mark = !event && (signal == SIGUSR1 || (task == tasks && signal == SIGUSR2));
    if (signal == (SIGTRAP | 0x80))
        on_call(task);
    else if (is_mark && task != tasks)
        on_witness(task);
    else if (event == PTRACE_EVENT_EXEC)
        on_exec(task);
    else if (event && event != PTRACE_EVENT_STOP)
        on_fork(task);
    is_launching |= is_mark;
    is_held |= is_mark && signal == SIGUSR2;
    if (*task->place && !(is_held && task == tasks))
        resume(task, is_mark || event || signal == (SIGTRAP | 0x80) ? 0 : signal);
}

static void on_end(Task *task, int status)
{
    if (task == tasks)
        run.status = status;
    if (is_witness(task) && WIFEXITED(status))
        run.witness = (run.witness < 0 ? 0 : run.witness) | WEXITSTATUS(status);
    task->pid = 0;
}

static size_t count_living(void)
{
    size_t count = 0;
    for (const Task *task = tasks; task < tasks + task_count; task++)
        count += task->pid != 0;
    return count;
}

static void give_up(void)
{
    for (const Task *task = tasks; task < tasks + task_count; task++) {
        if (task->pid && !run.hung)
            printf("%s %s was there\n", task->name, task->place);
        if (task->pid)
            kill(task->pid, SIGKILL);
    }
    run.hung = true;
}

static void follow(void)
{
    while (count_living() > 0) {
        if (is_held && tasks[0].pid && count_living() == 1) {
            is_held = is_launching = false;
            resume(tasks, 0);
        }
        if (is_overdue)
            give_up();
        int status = 0;
        pid_t pid = waitpid(-1, &status, __WALL);
        if (pid < 0 && errno == ECHILD)
            return;
        Task *task = pid < 0 ? NULL : find_task(pid);
        if (pid > 0 && WIFSTOPPED(status))
            on_stop(task ?: add_task(pid), WSTOPSIG(status), status >> 16);
        else if (task)
            on_end(task, status);
    }
}

static void start(char **argv)
{
    int go[2];
    check(pipe(go) == 0, "pipe");
    pid_t pid = fork();
    check(pid >= 0, "fork");
    if (pid == 0) {
        close(go[1]);
        check(read(go[0], &(char){0}, 1) == 0, "read");
        close(go[0]);
        execv(argv[0], argv);
        check(false, argv[0]);
    }
    check(ptrace(PTRACE_SEIZE, pid, 0, OPTIONS) == 0, "ptrace");
    close(go[0]);
    close(go[1]);
    task_count = 0;
    add_task(pid)->place[0] = '0';
}

static void on_alarm(int signal __attribute__((unused)))
{
    is_overdue = true;
}

static void read_fault(char *line)
{
    int length = (int)strcspn(line, " \n");
    snprintf(fault.place, NAME_SIZE, "%.*s", length, line);
    fault.number = strtol(line + length, &line, 10);
    fault.nth = strtol(line, &line, 10);
    fault.errnum = strtol(line, &line, 10);
    fault.seen = 0;
}

int main(int argc, char **argv)
{
    check(argc > 1 && getpid() == 1, "inject needs a program, and a PID namespace of its own");
    check(mount(getenv("TMPDIR") ?: "", "/tmp", NULL, MS_BIND, NULL) == 0, "mount $TMPDIR on /tmp");
    check(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) == 0, "drop capabilities");
    const char *patience = getenv("HUTCH_TEST_PATIENCE") ?: "60";
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setlinebuf(stdout);
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        read_fault(line);
        run = (Run){.witness = -1};
        is_launching = is_held = false;
        is_overdue = false;
        alarm((unsigned)strtol(patience, NULL, 10));
        start(argv + 1);
        follow();
        alarm(0);
        printf("\nend %d %d %d %d %d\n", run.fired, run.is_late, run.hung, run.witness, run.status);
    }
    return 0;
}
