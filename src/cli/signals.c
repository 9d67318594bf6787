#include "cli/signals.h"

#include <signal.h>

static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH};

static Process *volatile target;
static volatile sig_atomic_t got_stop;
static sigset_t handled;

/* Stops by SIGTSTP's default action, which the kernel skips if no shell could resume us. */
static void stop(pid_t whom)
{
    struct sigaction ours;
    sigset_t just_that;
    sigset_t before;
    sigemptyset(&just_that);
    sigaddset(&just_that, SIGTSTP);
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    sigprocmask(SIG_UNBLOCK, &just_that, &before);
    kill(whom, SIGTSTP);
    sigprocmask(SIG_SETMASK, &before, NULL);
    sigaction(SIGTSTP, &ours, NULL);
}

/*
 * Ctrl-Z stops our whole process group. If the command stops itself, we stop too, but only as a
 * shell's job, because otherwise nobody would send SIGCONT.
 */
static void follow_command(bool was_typed)
{
    if (was_typed || got_stop || (getpgrp() == getpid() && getsid(0) != getpid()))
        stop(was_typed ? 0 : getpid());
    got_stop = false;
}

static void forward(int number)
{
    int saved = errno;
    if (number == SIGWINCH || number == SIGCONT) {
        process_terminal_changed(target);
    } else if (number == SIGTSTP && !process_has_terminal(target)) {
        hutch_process_signal(target, SIGSTOP);
        stop(getpid());
        hutch_process_signal(target, SIGCONT);
    } else {
        got_stop |= number == SIGTSTP;
        hutch_process_signal(target, number);
    }
    errno = saved;
}

void signals_hold(void)
{
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT(forwarded); i++) {
        /* What our caller ignores, as nohup does, stays ignored. */
        struct sigaction now;
        if (sigaction(forwarded[i], NULL, &now) == 0 && now.sa_handler != SIG_IGN)
            sigaddset(&handled, forwarded[i]);
    }
    sigprocmask(SIG_BLOCK, &handled, NULL);
}

static void handle_all(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_mask = handled};
    for (size_t i = 0; i < COUNT(forwarded); i++)
        if (sigismember(&handled, forwarded[i]))
            sigaction(forwarded[i], &action, NULL);
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
}

void signals_forward_to(Process *process)
{
    target = process;
    process_on_stop(process, follow_command);
    handle_all(forward);
}

void signals_release(void)
{
    handle_all(SIG_DFL);
}
