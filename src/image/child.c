#include "image/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"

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
        return 0;
    }
    signal(SIGPIPE, SIG_DFL);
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
