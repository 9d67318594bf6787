/*
 * The library that src/runner/warm/launcher.py loads. For each order it forks the interpreter into
 * the init of a new sandbox. When that init is asked for `python3 SCRIPT`, the command's process
 * does not execute anything: it returns from hutch_warm_serve, behind all the walls.
 */
#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/pack.h"
#include "helper/warm/job.h"
#include "helper/warm/signals.h"
#include "wire/warm.h"

enum {
    STACK_SIZE = 8 * MIB,
    CHECK_INTERVAL_US = 1000 * 1000,
};

_Static_assert((int)WARM_CONTROL_FD == (int)LIFELINE_FD, "a lifeline replaces the control socket");

/* Reads the control socket's SETUP and PLAN. Returns why it failed, or NULL. */
const char *hutch_warm_prepare(void);
/*
 * In a command's process, returns 1. In the launcher, returns 0 when it is time
 * to check that the interpreter is up to date, and exits when the host has gone.
 */
int hutch_warm_serve(int last_spent_id);
/* The command's words, a line for each. Every call from Python costs a fork some page faults. */
const char *hutch_warm_words(void);

static JobTemplate base = {.setup = {.door = -1, .owner = -1, .network_link = -1}};
static const char *program;
static Strings environment;
static Buf words;
static jmp_buf into_interpreter;
/* The init runs on a stack of its own, which a script's process drops with all that was on it. */
static char *init_stack;

static const char *const *skip_folder(const char *const *variables)
{
    return *variables && starts_with(*variables, "PWD=") ? variables + 1 : variables;
}

/* Python reads its environment once, as it starts. */
static bool has_our_environment(const Exec *exec)
{
    const char *const *ours = environment.items;
    const char *const *theirs = exec->env.items;
    for (;; ours++, theirs++) {
        ours = skip_folder(ours);
        theirs = skip_folder(theirs);
        if (!*ours || !*theirs || !same(*ours, *theirs))
            return !*ours && !*theirs;
    }
}

static bool is_plain(const char *word)
{
    for (; *word; word++)
        if (*word < ' ' || *word > '~')
            return false;
    return true;
}

static bool can_run(const Exec *exec)
{
    vec_each (word, &exec->argv)
        if (!is_plain(*word))
            return false;
    const char *const *argv = exec->argv.items;
    return exec->argv.count >= 2 && same(argv[0], program) &&
           (argv[1][0] != '-' || (same(argv[1], "-m") && argv[2])) && has_our_environment(exec);
}

_Noreturn static void run(const Exec *exec)
{
    vec_each (word, &exec->argv) {
        buf_puts(&words, words.size ? "\n" : "");
        buf_puts(&words, *word);
    }
    /* A killed job is run again, whereas an exit status would count as the job's own. */
    if (words.failed)
        raise(SIGKILL);
    longjmp(into_interpreter, 1);
}

static const Resident interpreter = {.can_run = can_run, .run = run};

/* Does what execve would have: drops the init's stack, and resets dumpable and the signals. */
static int become_script(void)
{
    munmap(init_stack, STACK_SIZE);
    if (prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0)
        _exit(125);
    signals_restore();
    clearerr(stdin);
    return 1;
}

static int start_init(void *lifeline)
{
    job_become_init(&base, *(int *)lifeline);
}

static void fork_job(void)
{
    AUTO_FRAME Frame order = {0};
    if (frame_receive(WARM_CONTROL_FD, &order, 0, 0) < 0)
        _exit(0);
    AUTO_CLOSE int lifeline = frame_take_fd(&order, 0);
    int flags = CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD;
    if (lifeline >= 0 && clone(start_init, init_stack + STACK_SIZE, flags, &lifeline) < 0) {
        Error err;
        error_set(&err, errno, "user_namespace", "create a job's user and PID namespaces");
        failure_send(lifeline, &err);
    }
}

int hutch_warm_serve(int last_spent_id)
{
    if (setjmp(into_interpreter))
        return become_script();
    base.last_used_id = last_spent_id;
    signals_set_aside();
    signal(SIGCHLD, SIG_IGN);
    /* A job that ended during the check is a zombie, which holds on to its namespaces. */
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    for (uint64_t check_us = now_us() + CHECK_INTERVAL_US;; fork_job()) {
        poll(&(struct pollfd){.fd = WARM_CONTROL_FD, .events = POLLIN}, 1, -1);
        if (now_us() >= check_us)
            break;
    }
    signal(SIGCHLD, SIG_DFL);
    signals_restore();
    return 0;
}

const char *hutch_warm_words(void)
{
    return buf_text(&words);
}

static int receive_template(Error *err)
{
    /* What is read points into them for as long as the process lives. */
    static Frame setup;
    static Frame plan;
    if (frame_receive(WARM_CONTROL_FD, &setup, WIRE_MAX_EXEC, 0) < 0 ||
        frame_receive(WARM_CONTROL_FD, &plan, WIRE_MAX_SETUP, 0) < 0 ||
        plan_read(&plan, &base.setup) < 0)
        return fail_errno(err, "read the plan");
    WarmIds ids = {0};
    Unpacker in = unpack_start(&setup.body);
    unpack_bytes(&in, &ids, sizeof ids);
    program = unpack_text(&in);
    unpack_texts(&in, &environment);
    base.inside = (Ids){ids.uid, ids.gid};
    base.outside = (Ids){geteuid(), getegid()};
    base.resident = &interpreter;
    return in.failed || !program ? fail(err, "protocol", "cannot read the set-up") : 0;
}

static int map_stack(Error *err)
{
    init_stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (init_stack == MAP_FAILED || mprotect(init_stack, 64 * KIB, PROT_NONE) < 0)
        return fail_errno(err, "make a stack");
    return 0;
}

const char *hutch_warm_prepare(void)
{
    static Error err;
    return receive_template(&err) < 0 || map_stack(&err) < 0 ? err.message : NULL;
}
