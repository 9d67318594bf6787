/* Seeing a Process through: its streams, the init's messages, and the deadlines. */
#include "sandbox/running.h"

#include <sys/socket.h>

#include "base/clock.h"

enum {
    OUTLET_COUNT = 3,
    AT_CHANNEL = OUTLET_COUNT,
    AT_INLET,
    AT_MONITOR,
    WATCHED_COUNT,
    SCRATCH_SIZE = 64 * KIB,
    /* How long past the init's own grace we wait for it, before we take it for lost. */
    PATIENCE_US = GRACE_US + 3 * 1000 * 1000,
    /* While a slow reader holds back the last output, a cancel is noticed this soon. */
    FLUSH_INTERVAL_US = 100 * 1000,
    /* A stop this soon after Ctrl-Z was caused by it. */
    TYPED_STOP_US = 2 * 1000 * 1000,
};

Process *process_new(void)
{
    Process *process = malloc(sizeof *process);
    Result *result = result_new();
    char *scratch = malloc(SCRATCH_SIZE);
    if (!process || !result || !scratch) {
        free(process);
        free(scratch);
        result_free(result);
        return NULL;
    }
    *process = (Process){.link = {.channel = -1, .relay = -1, .monitor = -1},
                         .creator = getpid(),
                         .inlet = INLET_CLOSED,
                         .outlets = {OUTLET_CLOSED, OUTLET_CLOSED, OUTLET_CLOSED},
                         .terminal = TERMINAL_NONE,
                         .input_lock = PTHREAD_MUTEX_INITIALIZER,
                         .input = -1,
                         .scratch = scratch,
                         .result = result};
    return process;
}

/* One small write, so that any thread or signal handler may do it. */
static void tell(const Process *process, MessageType type, int number)
{
    int saved = errno;
    message_send(process->link.channel, type, &number, sizeof number, -1);
    errno = saved;
}

static void ask_to_end(Process *process, Cause cause)
{
    if (process->asked == CAUSE_NONE)
        process->asked = cause;
    process->give_up_us = earliest(process->give_up_us, now_us() + PATIENCE_US);
    tell(process, MESSAGE_END, (int)cause);
}

static void note_end(Process *process, bool is_lost)
{
    process->has_ended = true;
    process->is_lost = is_lost;
    process->end_us = process->output_us = now_us();
    if (is_lost)
        process->outcome = (Outcome){.wait_status = SIGKILL, .cause = (int)process->asked};
    inlet_close(&process->inlet);
    for (size_t i = 0; i < OUTLET_COUNT; i++)
        outlet_finish(&process->outlets[i]);
}

static void follow_stop(Process *process)
{
    uint64_t typed_us = process->inlet.suspend_us;
    bool was_typed = typed_us && now_us() - typed_us < TYPED_STOP_US;
    terminal_leave(&process->terminal);
    /* A command must not be able to keep a call that has a time limit from returning. */
    if (process->on_stop && (was_typed || process->was_suspended || !process->limits.timeout_us))
        process->on_stop(was_typed);
    process->was_suspended = false;
    terminal_enter(&process->terminal);
    process->output_us = now_us();
    tell(process, MESSAGE_SIGNAL, SIGCONT);
}

static void listen_to_init(Process *process)
{
    Frame *frame = &process->inbox;
    int whole = frame_receive_some(process->link.channel, frame, WIRE_MAX_REPLY);
    if (whole == 0)
        return;
    if (whole > 0 && frame->head.type == MESSAGE_STOPPED)
        follow_stop(process);
    else if (whole > 0 && frame->head.type == MESSAGE_ASLEEP)
        process->has_slept = true;
    else
        note_end(process, whole < 0 || frame->head.type != MESSAGE_DONE ||
                              message_read(frame, &process->outcome, sizeof process->outcome) < 0);
    frame_clear(frame);
}

static bool is_held_up(const Process *process)
{
    for (size_t i = 0; i < OUTLET_COUNT; i++)
        if (process->outlets[i].waiting.size)
            return true;
    return false;
}

/* A command whose output waits for a slow reader is not silent. */
static uint64_t idle_deadline(const Process *process)
{
    bool counts = process->limits.idle_timeout_us && process->asked == CAUSE_NONE;
    return counts && !is_held_up(process) ? process->output_us + process->limits.idle_timeout_us
                                          : 0;
}

/* The init keeps the time limit. We keep it too, in case the init cannot. */
static uint64_t own_deadline(const Process *process)
{
    uint64_t timeout_us = process->limits.timeout_us;
    return timeout_us && process->asked == CAUSE_NONE ? process->start_us + timeout_us + GRACE_US
                                                      : 0;
}

/* The last output is waited for as the command itself would have waited, limits included. */
static bool stops_flushing(const Process *process)
{
    uint64_t timeout_us = process->limits.timeout_us;
    bool is_pressed = process->is_cancelled || process->was_signalled ||
                      process->outcome.cause != CAUSE_NONE ||
                      (timeout_us && now_us() > process->start_us + timeout_us);
    return process->asked == CAUSE_KILL || (is_pressed && now_us() > process->output_us + GRACE_US);
}

static void keep_time(Process *process)
{
    uint64_t now = now_us();
    uint64_t idle_us = idle_deadline(process);
    if (process->is_cancelled && process->asked == CAUSE_NONE)
        ask_to_end(process, CAUSE_CANCEL);
    else if (idle_us && now >= idle_us)
        ask_to_end(process, CAUSE_IDLE_TIMEOUT);
    else if (own_deadline(process) && now >= own_deadline(process))
        ask_to_end(process, CAUSE_TIMEOUT);
    else if (process->give_up_us && now >= process->give_up_us)
        note_end(process, true);
}

/* Returns when something must next be done even if no descriptor is ready; 0 for never. */
static uint64_t list_interests(const Process *process, struct pollfd watched[WATCHED_COUNT])
{
    uint64_t deadline_us = 0;
    for (size_t i = 0; i < OUTLET_COUNT; i++) {
        watched[i] = outlet_interest(&process->outlets[i]);
        if (process->has_ended && watched[i].fd >= 0 && watched[i].events == POLLIN)
            deadline_us = 1;
    }
    watched[AT_CHANNEL] =
        (struct pollfd){.fd = process->has_ended ? -1 : process->link.channel, .events = POLLIN};
    bool watches_monitor = !process->has_ended && process->asked != CAUSE_KILL;
    watched[AT_MONITOR] = (struct pollfd){.fd = watches_monitor ? process->link.monitor : -1};
    watched[AT_INLET] = inlet_interest(&process->inlet, &deadline_us);
    if (process->has_ended)
        return earliest(deadline_us, is_held_up(process) ? now_us() + FLUSH_INTERVAL_US : 1);
    deadline_us = earliest(deadline_us, earliest(idle_deadline(process), own_deadline(process)));
    return earliest(deadline_us, process->give_up_us);
}

/* What the command left running may go on writing, so the init takes over those pipes. */
static void hand_over_output(Process *process)
{
    int shared[OUTLET_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < OUTLET_COUNT; i++)
        if (process->outlets[i].is_shared || !process->outlets[i].is_spent)
            shared[count++] = process->outlets[i].from;
    if (count > 0 && !process->is_lost)
        frame_send(process->link.channel, MESSAGE_DRAIN, NULL, shared, count);
}

static void complete(Process *process)
{
    terminal_leave(&process->terminal);
    hand_over_output(process);
    /* The descriptor stays, for whoever cancels too late; but the init's end is let go. */
    shutdown(process->link.channel, SHUT_RDWR);
    cgroup_account(process->cgroup, &process->outcome);
    cgroup_close(TAKE(process->cgroup));
    outcome_record(process);
    close_fd(&process->link.monitor);
    result_check_output(process->result, process->limits.max_output);
    for (size_t i = 0; i < OUTLET_COUNT; i++)
        outlet_close(&process->outlets[i]);
    process->is_complete = true;
    if (process->epilogue)
        process->epilogue(process->epilogue_context, process->result);
}

typedef struct {
    char *data;
    size_t size;
    bool is_wanted; /* by the caller; else it is only captured */
    size_t count;   /* of captured bytes that were just put there */
    hutch_stream stream;
    struct pollfd *others; /* as in process_read_beside, or NULL */
    bool has_other;        /* one of them is ready */
} Piece;

/* Stops after one captured piece, which the caller may want. The streams take turns at being first.
 */
static void move_output(Process *process, const struct pollfd *watched, Piece *piece)
{
    for (size_t turn = 0; turn < OUTLET_COUNT && piece->count == 0; turn++) {
        size_t i = (process->first_outlet + turn) % OUTLET_COUNT;
        Outlet *outlet = &process->outlets[i];
        if (!watched[i].revents && !process->has_ended)
            continue;
        size_t count = outlet_pump(outlet, piece->data, piece->size);
        if (count > 0 || watched[i].revents)
            process->output_us = now_us();
        if (count > 0 && outlet->to < 0) {
            outlet->capture.unread += piece->is_wanted ? 0 : count;
            piece->count = count;
            piece->stream = i == 0 ? HUTCH_STDOUT : HUTCH_STDERR;
            process->first_outlet = i + 1;
        }
    }
}

static bool has_flushed(const Process *process)
{
    for (size_t i = 0; i < OUTLET_COUNT; i++)
        if (!outlet_is_done(&process->outlets[i]))
            return is_held_up(process) && stops_flushing(process);
    return true;
}

/* Waits once, and does what there is to do. Returns 0 if nothing happened, -1 after a signal. */
static int step(Process *process, uint64_t deadline_us, Piece *piece)
{
    struct pollfd watched[WATCHED_COUNT + PROCESS_OTHERS];
    uint64_t next_us = list_interests(process, watched);
    size_t others = piece->others ? PROCESS_OTHERS : 0;
    for (size_t i = 0; i < others; i++)
        watched[WATCHED_COUNT + i] = piece->others[i];
    int ready = poll(watched, WATCHED_COUNT + others, ms_until(earliest(deadline_us, next_us)));
    if (ready < 0)
        return -1;
    for (size_t i = 0; i < others; i++)
        piece->has_other |= (piece->others[i].revents = watched[WATCHED_COUNT + i].revents) != 0;
    bool was_flushing = process->has_ended && !is_held_up(process);
    process->inlet.is_raw = process->terminal.is_raw;
    if (watched[AT_INLET].revents)
        inlet_pump(&process->inlet);
    if (watched[AT_CHANNEL].revents) {
        listen_to_init(process);
    } else if (watched[AT_MONITOR].revents) {
        /* Without its monitor, nothing would keep the command from the held paths. */
        process->asked = CAUSE_KILL;
        ask_to_end(process, CAUSE_KILL);
    }
    move_output(process, watched, piece);
    if (!process->has_ended)
        keep_time(process);
    else if (piece->count == 0 && has_flushed(process))
        complete(process);
    return ready + was_flushing;
}

static void update_waitset(Process *process)
{
    struct pollfd watched[WATCHED_COUNT];
    if (process->waitset)
        waitset_watch(process->waitset, watched, WATCHED_COUNT, list_interests(process, watched));
}

/* Until it is complete, or has a piece that is wanted, or the time is up, or a signal comes. */
static void advance(Process *process, int timeout_ms, Piece *piece)
{
    /* With no time to wait, what is ready is still done; but a flood must not keep us for ever. */
    enum {
        OVERTIME_STEPS = 64
    };
    uint64_t deadline_us = deadline_in_ms(timeout_ms);
    if (process->waitset)
        waitset_clear(process->waitset);
    for (int overtime = 0; !process->is_complete && overtime < OVERTIME_STEPS;) {
        piece->count = 0;
        int happened = step(process, deadline_us, piece);
        bool is_late = deadline_us && now_us() >= deadline_us;
        if (happened < 0 || piece->has_other || (piece->is_wanted && piece->count > 0) ||
            (is_late && happened == 0))
            break;
        overtime += is_late;
    }
    update_waitset(process);
}

ssize_t hutch_process_read(Process *process, hutch_stream *stream, void *data, size_t size,
                           int timeout_ms)
{
    return process_read_beside(process, stream, data, size, timeout_ms, NULL);
}

ssize_t process_read_beside(Process *process, hutch_stream *stream, void *data, size_t size,
                            int timeout_ms, struct pollfd others[PROCESS_OTHERS])
{
    Piece piece = {.data = data, .size = size, .is_wanted = true, .others = others};
    if (size > 0)
        advance(process, timeout_ms, &piece);
    if (piece.count > 0 && stream)
        *stream = piece.stream;
    return piece.count > 0 || process->is_complete ? (ssize_t)piece.count : HUTCH_AGAIN;
}

const Result *hutch_process_wait(Process *process, int timeout_ms)
{
    advance(process, timeout_ms, &(Piece){.data = process->scratch, .size = SCRATCH_SIZE});
    return process->is_complete ? process->result : NULL;
}

ProcessNews process_await(Process *process, int cancel_fd)
{
    struct pollfd others[PROCESS_OTHERS] = {{.fd = cancel_fd, .events = POLLIN}, {.fd = -1}};
    bool had_slept = process->has_slept;
    while (!process->is_complete) {
        Piece piece = {.data = process->scratch, .size = SCRATCH_SIZE, .others = others};
        step(process, 0, &piece);
        if (piece.has_other)
            return PROCESS_CANCELLED;
        if (process->has_slept && !had_slept)
            return PROCESS_ASLEEP;
    }
    return PROCESS_COMPLETE;
}

Result *process_finish(Process *process)
{
    hutch_process_close_input(process);
    while (!hutch_process_wait(process, -1))
        continue;
    Result *result = TAKE(process->result);
    hutch_process_free(process);
    return result;
}

int hutch_process_fd(Process *process, hutch_error **error)
{
    Error err;
    if (!process->waitset && !(process->waitset = waitset_new())) {
        fail_errno(&err, "make a descriptor to poll");
        return error_export(&err, error);
    }
    update_waitset(process);
    return waitset_fd(process->waitset);
}

void hutch_process_signal(Process *process, int signal)
{
    if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT)
        process->was_signalled = true;
    if (signal == SIGTSTP)
        process->was_suspended = true;
    tell(process, MESSAGE_SIGNAL, signal);
}

void hutch_process_cancel(Process *process)
{
    if (!atomic_exchange(&process->is_cancelled, true))
        tell(process, MESSAGE_END, CAUSE_CANCEL);
}

void hutch_process_free(Process *process)
{
    if (!process)
        return;
    /* In a fork of whoever started it, the command is still the parent's. */
    if (process->started.pid && !process->is_complete && process->creator == getpid()) {
        process->asked = CAUSE_KILL;
        ask_to_end(process, CAUSE_KILL);
        while (!hutch_process_wait(process, -1))
            continue;
    }
    inlet_close(&process->inlet);
    for (size_t i = 0; i < OUTLET_COUNT; i++)
        outlet_close(&process->outlets[i]);
    close_fd(&process->terminal.master);
    close_fd(&process->input);
    waitset_free(process->waitset);
    frame_clear(&process->inbox);
    vec_free(&process->absent);
    cgroup_close(process->cgroup);
    init_link_close(&process->link);
    result_free(process->result);
    free(process->scratch);
    free(process);
}

int process_pid(const Process *process)
{
    return (int)process->started.pid;
}

const json_t *process_warnings(const Process *process)
{
    return process->link.profile.warnings;
}

bool process_has_terminal(const Process *process)
{
    return process->terminal.master >= 0;
}

void process_terminal_changed(Process *process)
{
    if (!process->has_ended)
        terminal_enter(&process->terminal);
}

void process_on_stop(Process *process, StopHandler handler)
{
    process->on_stop = handler;
}

void process_set_epilogue(Process *process, Epilogue epilogue, void *context)
{
    process->epilogue = epilogue;
    process->epilogue_context = context;
}

void *process_epilogue_context(const Process *process, Epilogue epilogue)
{
    return process->epilogue == epilogue && !process->is_complete ? process->epilogue_context
                                                                  : NULL;
}
