#include "helper/init/call.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "helper/init/cgroup.h"
#include "helper/init/fair_share.h"
#include "helper/init/intercept/intercept.h"
#include "helper/init/refused.h"
#include "helper/init/spawn.h"
#include "helper/init/strays.h"
#include "helper/init/watchdog.h"
#include "os/tree.h"

enum {
    SWEEP_INTERVAL_US = 2 * 1000,
    GRACE_INTERVAL_US = 10 * 1000,
    /* A process in an uninterruptible wait does not die, and must not hold the answer back. */
    GIVE_UP_US = 1500 * 1000,
};

Call *call_new(int channel)
{
    Call *call = malloc(sizeof *call);
    if (call)
        *call = (Call){.channel = channel, .start_report = -1, .cgroup = {-1, -1}};
    return call;
}

void call_free(Call *call)
{
    close_fd(&call->channel);
    close_fd(&call->start_report);
    close_fd(&call->cgroup.kill);
    close_fd(&call->cgroup.cpu);
    frame_clear(&call->inbox);
    free(call);
}

/* A host that has gone is noticed when its channel is next read. */
void call_tell(const Call *call, MessageType type)
{
    if (call->channel >= 0)
        message_send(call->channel, type, NULL, 0, -1);
}

/* Without either the message or the channel's end, the host would wait for ever. */
static void tell_outcome(const Call *call)
{
    if (call->channel >= 0 &&
        message_send(call->channel, MESSAGE_DONE, &call->outcome, sizeof call->outcome, -1) < 0)
        shutdown(call->channel, SHUT_WR);
}

static int launch(Call *call, Frame *request, const Service *service, Error *err)
{
    CLEANUP(exec_free) Exec exec;
    if (exec_read(request, &exec) < 0)
        return fail_errno_as(err, "protocol", "read the request for a command");
    if (service->check_walls && service->check_walls(service->setup, err) < 0)
        return -1;
    strays_begin(service->setup);
    call->limits = exec.traits.limits;
    cgroup_take_over(call, &exec, service);
    watchdog_begin(call, service);
    fair_share_begin(call);

    Started started = {.at_us = now_us()};
    Child child;
    if (spawn_command(&exec, service, &child, err) < 0)
        return -1;
    AUTO_CLOSE int master = child.master;
    call->state = CALL_RUNNING;
    call->pid = child.pid;
    call->mark = child.mark;
    call->start_report = child.report;
    call->is_adopted = exec.traits.adopt_pid > 0;
    call->has_leader = master >= 0;
    call->is_background = exec.traits.background;
    call->leaves_nothing = exec.traits.leaves_nothing;
    call->deadline_us = call->limits.timeout_us ? now_us() + call->limits.timeout_us : 0;
    started.pid = child.pid;
    /* A terminal may not get through. The host then hangs up, which ends the command. */
    if (message_send(call->channel, MESSAGE_STARTED, &started, sizeof started, master) < 0)
        return fail_errno(err, "report the command's start");
    return 0;
}

void call_start(Call *call, Frame *request, const Service *service)
{
    Error err;
    if (launch(call, request, service, &err) < 0)
        failure_send(call->channel, &err);
}

void call_signal(Call *call, int signal)
{
    if (call->pid <= 1)
        return;
    call->is_stopped &= signal != SIGCONT;
    /* A leader passes signals on. A command that is just starting has no group yet. */
    if (call->has_leader || kill(-call->pid, signal) < 0)
        kill(call->pid, signal);
}

/* The kernel is asked too: anywhere but in a PID namespace of ours, "everything" is the user's. */
static bool owns_everything(const Service *service)
{
    return service->is_alone && service->setup->traits.single && getpid() == 1;
}

bool call_owns(const Call *call, uint64_t mark, const Service *service)
{
    return (mark == call->mark && mark_was_given(mark)) || owns_everything(service);
}

typedef struct {
    const Call *call;
    const Service *service;
    int signal;
    pid_t spared; /* lest a request to end come twice, which many programs take as "at once" */
    size_t found;
} Sweep;

static void sweep_one(pid_t pid, uint64_t mark, void *context)
{
    Sweep *sweep = context;
    if (!call_owns(sweep->call, mark, sweep->service))
        return;
    sweep->found++;
    /* A worker ends by itself once its caller has, and may be halfway through moving files. */
    if (pid == sweep->spared || intercept_is_worker(pid))
        return;
    /* A group is signalled in one step, which no chain of forks can outrun. */
    pid_t group = sweep->signal == SIGKILL ? getpgid(pid) : -1;
    if (group > 1 && group != getpgrp())
        kill(-group, SIGKILL);
    kill(pid, sweep->signal);
}

/*
 * Signals every process of the command, and says whether there was one. Zombies count: a process
 * that forks and exits faster than we list leaves them behind, so "none" can be believed.
 */
static bool sweep(const Call *call, int signal, const Service *service)
{
    if (!has_children())
        return false;
    if (signal != SIGTERM && !intercept_has_workers() && owns_everything(service)) {
        kill(-1, signal);
        return true;
    }
    if (signal == SIGKILL)
        cgroup_kill(call);
    /* It may be too young to carry its mark. */
    bool is_direct = call->pid > 0 && mark_of(call->pid) != call->mark && !call->has_leader;
    if (is_direct)
        kill(call->pid, signal);
    Sweep state = {.call = call, .service = service, .signal = signal};
    /* A leader would pass it on, to processes that get their own. */
    if ((signal == SIGTERM || signal == SIGXCPU) && (is_direct || call->has_leader))
        state.spared = call->pid;
    tree_each(sweep_one, &state);
    return state.found > 0 || call->pid > 0;
}

void call_end(Call *call, Cause cause, const Service *service)
{
    if (call->state == CALL_NEW)
        return;
    bool is_gentle = cause == CAUSE_CANCEL || cause == CAUSE_TIMEOUT ||
                     cause == CAUSE_FAIR_TIMEOUT || cause == CAUSE_IDLE_TIMEOUT ||
                     cause == CAUSE_CPU_TIME;
    if (call->state == CALL_ENDING) {
        call->kill_us = is_gentle ? call->kill_us : MIN(call->kill_us, now_us());
        return;
    }
    if (call->pid > 0)
        call->outcome.cause = (int)cause;
    call->state = CALL_ENDING;
    call->kill_us = now_us() + (is_gentle ? GRACE_US : 0);
    if (is_gentle && sweep(call, cause == CAUSE_CPU_TIME ? SIGXCPU : SIGTERM, service))
        sweep(call, SIGCONT, service);
}

bool call_announced_exit(Call *call, int *wait_status)
{
    static const char prefix[] = "hutch-exit ";
    if (!call->is_adopted)
        return false;
    char path[32];
    char name[32] = "";
    snprintf(path, sizeof path, "/proc/%d/comm", (int)call->pid);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    /* If we cannot tell, it goes on, and exits the slow way. */
    if (file < 0 || read(file, name, sizeof name - 1) < 0)
        kill(call->pid, SIGCONT);
    if (!starts_with(name, prefix))
        return false;
    *wait_status = W_EXITCODE((uint8_t)strtol(name + strlen(prefix), NULL, 10), 0);
    call->announced = call->pid;
    /* So that the teardown does not take the processor from those who pass the result on. */
    best_effort(setpriority(PRIO_PROCESS, (id_t)call->pid, PRIO_MAX));
    kill(call->pid, SIGKILL);
    return true;
}

void call_stopped(Call *call)
{
    /* Once only: a command must not be able to fill the channel, and so make us wait. */
    if (call->has_leader && !call->is_stopped && call->state == CALL_RUNNING)
        call_tell(call, MESSAGE_STOPPED);
    call->is_stopped = true;
}

static bool died_of(int wait_status, int signal)
{
    /* A shell reports its child's signal as an exit code. */
    return (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == signal) ||
           (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == 128 + signal);
}

/* Limits that the kernel enforces strike without us, and are known by their traces. */
static Cause limit_behind(const Call *call, int wait_status)
{
    if (call->limits.file_size && died_of(wait_status, SIGXFSZ))
        return CAUSE_FILE_SIZE;
    if (call->limits.cpu_time_us && died_of(wait_status, SIGXCPU))
        return CAUSE_CPU_TIME;
    return call->was_at_process_limit && wait_status != 0 ? CAUSE_PROCESSES : CAUSE_NONE;
}

void call_exited(Call *call, int wait_status, const Service *service)
{
    call->pid = 0;
    call->outcome.wait_status = wait_status;
    spawn_read_report(call->start_report, &call->outcome);
    close_fd(&call->start_report);
    if (call->state != CALL_RUNNING)
        return;
    if (call->outcome.wait_status != 0 && call->limits.processes)
        watchdog_count(call, 1 + call->has_leader, service);
    call->outcome.cause = (int)limit_behind(call, call->outcome.wait_status);
    if (service->setup->traits.single || call->leaves_nothing)
        call_end(call, CAUSE_NONE, service);
    else
        call->state = CALL_DONE;
}

static uint64_t advance_ending(Call *call, const Service *service)
{
    uint64_t now = now_us();
    bool is_killing = now >= call->kill_us;
    if (sweep(call, is_killing ? SIGKILL : 0, service) && now < call->kill_us + GIVE_UP_US)
        return now + (is_killing ? SWEEP_INTERVAL_US : GRACE_INTERVAL_US);
    if (call->pid > 0)
        call->outcome.wait_status = SIGKILL;
    call->pid = 0;
    call->state = CALL_DONE;
    call->sample_us = 0;
    return 0;
}

uint64_t call_advance(Call *call, const Service *service)
{
    if (call->state == CALL_NEW)
        return 0;
    if (call->state == CALL_RUNNING && call->deadline_us && now_us() >= call->deadline_us)
        call_end(call, CAUSE_TIMEOUT, service);
    if (call->state == CALL_RUNNING && call->fair.look_us && now_us() >= call->fair.look_us &&
        fair_share_look(call, service))
        call_end(call, CAUSE_FAIR_TIMEOUT, service);
    if (call->state == CALL_DONE && call->sample_us &&
        !(watchdog_enforces(call, service) && has_children()))
        call->sample_us = 0;
    if (call->sample_us && now_us() >= call->sample_us) {
        Cause cause = watchdog_check(call, service);
        if (cause != CAUSE_NONE)
            call_end(call, cause, service);
    }

    uint64_t next =
        call->state == CALL_RUNNING ? earliest(call->deadline_us, call->fair.look_us) : 0;
    if (call->state == CALL_ENDING)
        next = advance_ending(call, service);
    if (call->state == CALL_DONE && !call->is_reported) {
        strays_list(service->setup, &call->outcome);
        refused_list(service->setup, &call->outcome);
        tell_outcome(call);
        call->is_reported = true;
    }
    return earliest(next, call->sample_us);
}

bool call_is_over(const Call *call)
{
    return call->channel < 0 &&
           (call->state == CALL_NEW || (call->state == CALL_DONE && !call->sample_us));
}
