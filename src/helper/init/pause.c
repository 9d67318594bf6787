/*
 * A pause is SIGSTOP and SIGCONT, since a cgroup's freezer is seldom to be had. A shell that sees
 * its child stop takes that for Ctrl-Z. So parents are stopped before their children, and continued
 * after them: by then wait(2) has no stop to report.
 */
#include "helper/init/pause.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/io.h"
#include "helper/init/intercept/intercept.h"
#include "helper/init/spawn.h"
#include "os/linux/proc.h"
#include "os/tree.h"

enum {
    PATIENCE_S = 10,
    FIRST_NAP_US = 50,
    LONGEST_NAP_US = 5 * 1000,
};

typedef struct {
    pid_t pid;
    pid_t parent;
    bool can_run;
} Member;

typedef struct {
    const Service *service;
    VEC(Member) members; /* at the last look, sorted by pid; zombies too */
    pid_t runner;        /* one of those that can run, or 0 */
    bool has_worker;     /* one of them is a worker; see intercept.h */
    Pids stopped;        /* by us, in that order */
} Pause;

static bool read_stat(pid_t pid, const char *name, Buf *text, ProcStat *stat)
{
    return proc_read(pid, name, text) && text->size > 0 && proc_parse_stat(text->data, stat);
}

/* A thread in state D may be in the middle of a write, so that does not count as still. */
static bool is_still(char state)
{
    return strchr("TtZX", state);
}

static bool threads_are_still(pid_t pid)
{
    AUTO_DIR DIR *listing = proc_list(pid, "task");
    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        char name[32];
        snprintf(name, sizeof name, "task/%.16s/stat", entry->d_name);
        AUTO_BUF Buf text = {0};
        ProcStat stat;
        if (!read_stat(pid, name, &text, &stat) || !is_still(stat.state))
            return false;
    }
    return listing;
}

/* A command that is just starting has no mark yet. */
static bool is_member(pid_t pid, const Service *service)
{
    return pid != getpid() &&
           (service->is_alone || mark_was_given(mark_of(pid)) || counts_as_child(pid));
}

static void note_process(pid_t pid, void *context)
{
    Pause *pause = context;
    if (!is_member(pid, pause->service))
        return;
    AUTO_BUF Buf text = {0};
    ProcStat stat = {0};
    bool can_run = !read_stat(pid, "stat", &text, &stat) || !is_still(stat.state) ||
                   (stat.threads > 1 && !threads_are_still(pid));
    vec_push(&pause->members, (Member){pid, stat.parent, can_run});
    pause->runner = can_run ? pid : pause->runner;
    pause->has_worker |= can_run && intercept_is_worker(pid);
}

static int compare_members(const void *a, const void *b)
{
    return ((const Member *)a)->pid - ((const Member *)b)->pid;
}

/* Returns whether every process is still. */
static bool look(Pause *pause)
{
    pause->members.count = 0;
    pause->runner = 0;
    pause->has_worker = false;
    proc_each(note_process, pause);
    vec_sort(&pause->members, compare_members);
    return !pause->runner && !pause->members.failed;
}

static bool was_stopped(const Pause *pause, pid_t pid)
{
    vec_each (one, &pause->stopped)
        if (*one == pid)
            return true;
    return false;
}

static void stop_next_generation(Pause *pause)
{
    vec_each (member, &pause->members) {
        const Member *parent = bsearch(&(Member){member->parent}, pause->members.items,
                                       pause->members.count, sizeof *member, compare_members);
        if (member->can_run && !(parent && parent->can_run) &&
            (was_stopped(pause, member->pid) || vec_push(&pause->stopped, member->pid)))
            kill(member->pid, SIGSTOP);
    }
}

/*
 * A worker finishes first, or its caller would make the interrupted call a second time. One look
 * can miss the child of a process that forks and exits, so two in a row must agree.
 */
static int stop_all(Pause *pause, Error *err)
{
    uint64_t deadline_us = deadline_in_ms(PATIENCE_S * 1000);
    size_t still_before = SIZE_MAX;
    for (unsigned nap_us = FIRST_NAP_US; now_us() < deadline_us;) {
        bool all_still = look(pause);
        if (all_still && pause->members.count == still_before)
            return 0;
        still_before = all_still ? pause->members.count : SIZE_MAX;
        if (all_still)
            continue;
        if (!pause->has_worker)
            stop_next_generation(pause);
        usleep(nap_us);
        nap_us = MIN(nap_us + nap_us / 2, LONGEST_NAP_US);
    }
    return fail(err, "busy", "process %d in the sandbox did not pause within %d s",
                (int)pause->runner, PATIENCE_S);
}

/* Returns whether the host has sent a message, and not just gone. */
static bool await_resume(int channel, const Service *service, Frame *frame)
{
    struct pollfd watched[] = {
        {channel, POLLIN}, {LIFELINE_FD, POLLIN}, {service->setup->owner, POLLIN}};
    while (poll(watched, COUNT(watched), -1) < 0 && errno == EINTR)
        continue;
    return watched[0].revents && frame_receive(channel, frame, WIRE_MAX_REPLY, 0) == 0;
}

static bool is_listed(const Buf *pids, pid_t pid)
{
    for (size_t at = 0; at + sizeof pid <= pids->size; at += sizeof pid)
        if (memcmp(pids->data + at, &pid, sizeof pid) == 0)
            return true;
    return false;
}

/* Waits until they are zombies, so that their ports and locks are free. */
static int kill_others(Pause *pause, const Buf *spared, Error *err)
{
    vec_each (member, &pause->members)
        if (!is_listed(spared, member->pid))
            kill(member->pid, SIGKILL);
    return stop_all(pause, err);
}

/* A timer, or somebody outside, can send SIGCONT. */
static int check_still(Pause *pause, Error *err)
{
    return look(pause) ? 0
                       : fail(err, "busy", "process %d in the sandbox went on while it was paused",
                              (int)pause->runner);
}

static void answer(int channel, int status, Error *err)
{
    if (status == 0) {
        message_send(channel, MESSAGE_DONE, NULL, 0, -1);
        return;
    }
    with_fix(err, "try again, or end that process first");
    failure_send(channel, err);
}

void pause_serve(int channel, const Service *service)
{
    Error err;
    Pause pause = {service};
    int status = stop_all(&pause, &err);
    bool owes_answer = true;
    if (status == 0) {
        answer(channel, 0, &err);
        AUTO_FRAME Frame request = {0};
        owes_answer = await_resume(channel, service, &request);
        status = check_still(&pause, &err);
        if (status == 0 && owes_answer && request.head.type == MESSAGE_RESUME_ONLY)
            status = kill_others(&pause, &request.body, &err);
    }
    while (pause.stopped.count > 0) {
        pid_t pid = pause.stopped.items[--pause.stopped.count];
        if (is_member(pid, service))
            kill(pid, SIGCONT);
    }
    if (owes_answer)
        answer(channel, status, &err);
    vec_free(&pause.members);
    vec_free(&pause.stopped);
}
