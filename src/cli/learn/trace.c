#include "cli/learn/trace.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <linux/ptrace.h> /* for what glibc has only since 2.31 */

#include "cli/learn/calls.h"

enum {
    OPTIONS = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
              PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL,
    SYSCALL_STOP = SIGTRAP | 0x80,
};

/* Why the command did not start. */
typedef struct {
    int errnum;
    int is_of_exec;
} Failure;

static volatile pid_t command;

static void pass_on(int signal)
{
    kill(command, signal);
}

/* The terminal sends the command these two itself. It decides, and the policy is still written. */
static void leave_signals_to_command(void)
{
    struct sigaction action = {.sa_handler = pass_on, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    action.sa_handler = SIG_IGN;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGQUIT, &action, NULL);
}

_Noreturn static void become_command(const char *const *argv, bool stdout_to_stderr, int link)
{
    Failure why = {0};
    if (read(link, &(char){0}, 1) == 1 &&
        (!stdout_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) &&
        calls_load_filter() == 0) {
        why.is_of_exec = true;
        execvp(argv[0], (char *const *)argv);
    }
    why.errnum = errno;
    best_effort(write(link, &why, sizeof why));
    _exit(1);
}

static bool is_group_stop(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static void resume(pid_t thread, int status, Usage *usage)
{
    int event = status >> 16;
    int signal = WSTOPSIG(status);
    enum __ptrace_request request = PTRACE_CONT;
    struct ptrace_syscall_info call;
    bool has_call = (event == PTRACE_EVENT_SECCOMP || signal == SYSCALL_STOP) &&
                    ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call) > 0;
    if (has_call && call.op == PTRACE_SYSCALL_INFO_SECCOMP &&
        calls_note(usage, thread, call.seccomp.ret_data, (const uint64_t *)call.seccomp.args))
        request = PTRACE_SYSCALL;
    else if (has_call && call.op == PTRACE_SYSCALL_INFO_EXIT)
        calls_note_return(usage, thread, call.exit.rval);
    else if (event == PTRACE_EVENT_EXEC)
        calls_note_program(usage, thread);
    else if (event == PTRACE_EVENT_STOP && is_group_stop(signal))
        request = PTRACE_LISTEN;
    ptrace(request, thread, 0, (long)(event || signal == SYSCALL_STOP ? 0 : signal));
}

static int follow(Usage *usage, Error *err)
{
    for (;;) {
        int status;
        pid_t thread = waitpid(-1, &status, __WALL);
        if (thread < 0 && errno != EINTR)
            return fail_errno(err, "follow the command");
        if (thread > 0 && WIFSTOPPED(status))
            resume(thread, status, usage);
        else if (thread == command)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

static int check_start(const char *program, int link, Error *err)
{
    Failure why;
    if (recv(link, &why, sizeof why, MSG_DONTWAIT) != sizeof why)
        return 0;
    errno = why.errnum;
    if (!why.is_of_exec)
        return fail_errno(err, "load the filter that traces the command");
    return errno == ENOENT ? fail(err, "not_found", "%s: command not found", program)
                           : fail_errno_as(err, "cannot_execute", "execute %s", program);
}

int trace_command(const char *const *argv, bool stdout_to_stderr, Usage *usage, Error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "start the command");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t child = fork();
    if (child < 0)
        return fail_errno(err, "start the command");
    if (child == 0) {
        close(ours);
        become_command(argv, stdout_to_stderr, theirs);
    }
    command = child;
    if (ptrace(PTRACE_SEIZE, child, 0, OPTIONS) < 0) {
        fail_errno(err, "trace the command");
        return with_fix(err, "allow ptrace: kernel.yama.ptrace_scope or a container may forbid it");
    }
    leave_signals_to_command();
    if (write(ours, "", 1) < 0)
        return fail_errno(err, "start the command");
    int status = follow(usage, err);
    return status < 0 || check_start(argv[0], ours, err) < 0 ? -1 : status;
}
