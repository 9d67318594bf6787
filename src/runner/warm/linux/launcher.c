/*
 * The launcher is an ordinary command, without privileges, in a sandbox that has the jobs' view and
 * allows nesting. Each job is a sandbox within that one, with the walls of the jobs' own policy.
 */
#include "runner/warm/launcher.h"

#include <stdatomic.h>
#include <sys/socket.h>

#include "backend/stage.h"
#include "os/process.h"
#include "os/socket.h"
#include "policy/network/network.h"
#include "runner/warm/linux/interpreter.h"
#include "sandbox/init_link.h"

struct Launcher {
    atomic_size_t holders;
    pid_t owner;
    Sandbox *sandbox;
    Process *process;
    int control;
    Setup setup;     /* the traits that all jobs have */
    json_t *profile; /* of a job */
};

typedef struct {
    Launcher *launcher;
    int lifeline;
    int door;
    int watch;
    Enforcement enforcement;
} Fork;

Launcher *launcher_hold(Launcher *launcher)
{
    launcher->holders++;
    return launcher;
}

void launcher_drop(Launcher *launcher)
{
    if (!launcher || --launcher->holders > 0)
        return;
    close_fd(&launcher->control);
    /* In a fork of its owner, it is still the parent's. */
    if (launcher->sandbox && launcher->owner == getpid())
        sandbox_stop(launcher->sandbox);
    hutch_process_free(launcher->process);
    sandbox_close(launcher->sandbox);
    json_decref(launcher->profile);
    free(launcher);
}

/* A job's commands have ended with all that they started, so only the init is left to die. */
static void fork_close(void *state)
{
    Fork *job = state;
    close_fd(&job->door);
    close_fd(&job->lifeline);
    if (job->watch >= 0)
        process_kill(job->watch);
    close_fd(&job->watch);
    launcher_drop(job->launcher);
    free(job);
}

static int fork_connect(void *state, Ticket *ticket, Error *err)
{
    Fork *job = state;
    if (job->door < 0)
        return fail(err, "sandbox_ended", "the sandbox has ended");
    *ticket = TICKET_NONE;
    ticket->door = take_fd(&job->door);
    ticket->profile = json_incref(job->launcher->profile);
    /* With the launcher's cgroup, in which each command of a job gets one of its own. */
    const Buf *settings = &sandbox_ticket(job->launcher->sandbox)->settings;
    buf_add(&ticket->settings, settings->data, settings->size);
    return ticket->settings.failed ? fail_memory(err) : 0;
}

static const Holder fork_holder = {fork_connect, fork_close};

static int order(Fork *job, Lifetime lifetime, Error *err)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    job->lifeline = ends[0];
    AUTO_CLOSE int lifeline = ends[1];
    if (door_make(ends) < 0)
        return fail_errno(err, "make a socket pair");
    job->door = ends[0];
    AUTO_CLOSE int door = ends[1];

    Setup setup = job->launcher->setup;
    setup.traits.single = lifetime.single;
    setup.traits.stop_after_us = lifetime.stop_after_us;
    if (message_send(job->lifeline, MESSAGE_SETUP, &setup.traits, sizeof setup.traits, door) < 0)
        return fail_errno(err, "send the set-up");
    if (message_send(job->launcher->control, MESSAGE_INIT, NULL, 0, lifeline) == 0)
        return 0;
    return errno == EPIPE || errno == ECONNRESET ? fail(err, "stale", "the launcher has ended")
                                                 : fail_errno(err, "reach the launcher");
}

static int await_walls(Fork *job, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (stage_receive(job->lifeline, &frame, err) < 0) {
        if (same(err->code, "sandbox_ended") || same(err->code, "timeout"))
            return fail(err, "stale", "the launcher does not answer");
        /* The kernel binds no file that the host has removed or replaced. */
        if (same(err->code, "mount") && err->errnum == ENOENT)
            error_set_code(err, "stale");
        return -1;
    }
    job->watch = frame_take_fd(&frame, 0);
    if (frame.head.type != MESSAGE_READY ||
        message_read(&frame, &job->enforcement, sizeof job->enforcement) < 0)
        return failure_read(&frame, err);
    return 0;
}

static Fork *fork_new(Launcher *launcher, Lifetime lifetime, Error *err)
{
    Fork *job = allocate(sizeof *job, err);
    if (!job)
        return NULL;
    *job = (Fork){launcher_hold(launcher), .lifeline = -1, .door = -1, .watch = -1};
    if (order(job, lifetime, err) == 0 && await_walls(job, err) == 0)
        return job;
    fork_close(job);
    return NULL;
}

Sandbox *launcher_open(Launcher *launcher, Lifetime lifetime, Error *err)
{
    Fork *job = fork_new(launcher, lifetime, err);
    Sandbox *sandbox = job ? sandbox_attach(&fork_holder, job) : NULL;
    if (job && !sandbox) {
        fork_close(job);
        fail_memory(err);
    }
    return sandbox;
}

static int open_sandbox(Launcher *launcher, SandboxConfig jobs, Error *err)
{
    jobs.is_launcher = true;
    if (!(launcher->sandbox = sandbox_open(&jobs, err)))
        return -1;
    const Enforcement *enforcement = sandbox_enforcement(launcher->sandbox);
    if (enforcement->is_host_root || enforcement->is_other_user)
        return fail(err, "unserved", "root has no idmapped mounts here");
    return enforcement->without_proc ? fail(err, "unserved", "this host refuses a fresh /proc") : 0;
}

/* A first fork shows that forks work here, and what their walls are. */
static int learn_profile(Launcher *launcher, Error *err)
{
    Fork *job = fork_new(launcher, (Lifetime){.single = true}, err);
    if (!job)
        return -1;
    Launched launched = {.backend = &native_backend, .enforcement = job->enforcement};
    launcher->profile = profile_describe(sandbox_plan(launcher->sandbox), &launched,
                                         sandbox_has_cgroup(launcher->sandbox));
    fork_close(job);
    return launcher->profile ? 0 : fail_memory(err);
}

Launcher *launcher_start(SandboxConfig jobs, Buf *note, Error *err)
{
    Launcher *launcher = allocate(sizeof *launcher, err);
    if (!launcher)
        return NULL;
    *launcher = (Launcher){.holders = 1, .owner = getpid(), .control = -1, .setup = SETUP_EMPTY};
    launcher->setup.traits.host_network = network_is_host(jobs.policy);
    RootKind root = root_kind();
    launcher->setup.traits.by_root = root != ROOT_NONE;
    launcher->setup.traits.by_host_root = root == ROOT_OF_MACHINE;
    if (open_sandbox(launcher, jobs, err) == 0)
        launcher->control = interpreter_start(launcher->sandbox, &launcher->process, note, err);
    if (launcher->control >= 0 && learn_profile(launcher, err) == 0)
        return launcher;
    launcher_drop(launcher);
    return NULL;
}
