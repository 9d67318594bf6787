#include "image/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"

static volatile sig_atomic_t interrupt;
static volatile sig_atomic_t running_child;

static void on_interrupt(int number)
{
    interrupt = number;
    if (running_child)
        kill(running_child, number);
}

static void set_interrupts(void (*handler)(int))
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESETHAND}, NULL);
    }
}

void interrupts_catch(void)
{
    set_interrupts(on_interrupt);
}

int interrupts_check(Error *err)
{
    return interrupt ? fail(err, "interrupted", "interrupted") : 0;
}

void interrupts_deliver(void)
{
    if (interrupt)
        raise(interrupt);
}

int child_start(Child *child, int (*step)(void *context, Error *err), void *context, Error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "make a pipe");
    AUTO_CLOSE int from = ends[0];
    AUTO_CLOSE int to = ends[1];
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(err, "start a process");
    if (pid > 0) {
        *child = (Child){pid, take_fd(&from)};
        running_child = pid;
        return 0;
    }
    signal(SIGPIPE, SIG_DFL);
    set_interrupts(SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
    if (step(context, err) == 0)
        _exit(0);
    best_effort(write_all(to, err, sizeof *err));
    _exit(1);
}

int child_finish(Child *child, Error *err)
{
    AUTO_CLOSE int errors = child->errors;
    Error said;
    ssize_t count = TEMP_FAILURE_RETRY(read(errors, &said, sizeof said));
    /* Until it is reaped, its id cannot be another's. */
    siginfo_t end;
    best_effort(TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOWAIT)));
    running_child = 0;
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0)
        return fail_errno(err, "wait for a process");
    if (count != sizeof said)
        return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    *err = said;
    return -1;
}

int child_run(int (*step)(void *context, Error *err), void *context, Error *err)
{
    Child child;
    return child_start(&child, step, context, err) < 0 ? -1 : child_finish(&child, err);
}
