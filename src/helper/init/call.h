/* One channel to the host, and the command that was started through it. */
#pragma once

#include "helper/init/fair_clock.h"
#include "helper/init/serve.h"

typedef enum {
    CALL_NEW, /* no command yet; the channel only holds the sandbox in use */
    CALL_RUNNING,
    CALL_ENDING, /* everything it started is being ended, and DONE waits for that */
    CALL_DONE,   /* reported; kept while the channel is open or limits bind what it left running */
} CallState;

typedef struct {
    CallState state;
    int channel; /* -1 once the host has closed it */
    Frame inbox;

    pid_t pid; /* 0 once reaped */
    uint64_t mark;
    int start_report; /* the pipe on which a failed start is told */
    pid_t announced;  /* `pid` after call_announced_exit; it has been accounted for */
    bool is_adopted;
    bool has_leader; /* `pid` is the terminal's session leader, and not the command itself */
    bool is_background;
    bool leaves_nothing;
    bool is_stopped; /* the host has been told so, and has not answered */
    bool is_reported;

    struct {
        int kill;
        int cpu;
    } cgroup; /* both -1 without one */
    Limits limits;
    uint64_t deadline_us;
    uint64_t kill_us;   /* while ending: when TERM gives way to KILL */
    uint64_t sample_us; /* when the watchdog looks next; 0 if it has no reason to */

    /* The watchdog's notes */
    uint64_t looked_us;
    uint64_t asleep_us; /* for how long it has not been seen to run */
    struct {
        uint64_t cpu_us;
        uint64_t resident;
    } seen;
    uint64_t shared_at_start;
    uint64_t shared_last;
    bool was_at_process_limit;

    struct {
        uint64_t start_us;
        uint64_t look_us; /* 0 for never */
        FairClock clock;
        bool has_slept;
    } fair; /* see fair_share.h */

    Outcome outcome;
} Call;

Call *call_new(int channel);
void call_free(Call *call);

/* Answers an EXEC with STARTED or FAILED. */
void call_start(Call *call, Frame *request, const Service *service);
/* Sends a message without a body. */
void call_tell(const Call *call, MessageType type);
void call_signal(Call *call, int signal);
/* Begins to end everything that the command started. The first cause is the one reported. */
void call_end(Call *call, Cause cause, const Service *service);
/* Whether a process with this mark is the command's. */
bool call_owns(const Call *call, uint64_t mark, const Service *service);

/*
 * Freeing a forked interpreter's memory takes longer than many a script, and SIGCHLD comes only
 * after that. So an adopted process may name itself "hutch-exit CODE" and stop instead. For a
 * process that has stopped, this says whether it did; if so it is killed, and counts as ended.
 */
bool call_announced_exit(Call *call, int *wait_status);
/* Its own process has stopped, or has ended with this status but is not reaped yet. */
void call_stopped(Call *call);
void call_exited(Call *call, int wait_status, const Service *service);

/* Acts on the time, and says when to call it again; 0 for "only when something happens". */
uint64_t call_advance(Call *call, const Service *service);
/* Whether nothing more can come of it. */
bool call_is_over(const Call *call);
