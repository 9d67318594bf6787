#include "helper/init/serve.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io.h"
#include "helper/init/call.h"
#include "helper/init/idle.h"
#include "helper/init/intercept/intercept.h"
#include "helper/init/pause.h"
#include "helper/init/refused.h"
#include "helper/init/spawn.h"
#include "helper/init/watchdog.h"
#include "os/resident.h"
#include "os/tree.h"
#include "os/wakeup.h"

enum {
    AT_LIFELINE,
    AT_OWNER,
    AT_CHILDREN,
    AT_DOOR,
    AT_LISTENER,
    AT_REFUSED,
    AT_CALLS = AT_REFUSED + REFUSED_SOCKETS,
    /* So that a storm of exits cannot keep us from the deadlines. */
    MAX_REAPED_AT_ONCE = 256,
    SHRINK_AFTER_US = 200 * 1000,
    LAST_SWEEP_US = 2 * 1000 * 1000,
};

typedef struct {
    const Service *service;
    VEC(Call *) calls;
    VEC(int) drains;
    VEC(struct pollfd) watched;
    Idle idle;
    const Call *pausing;    /* its PAUSE is served at the end of this turn */
    uint64_t shrunk_for_us; /* the start of the latest pause in which memory was given back */
} Init;

static Wakeup child_news;

static void on_child(int signal UNUSED)
{
    wakeup_send(&child_news);
}

/* PID 1 receives only the signals that it handles, so this is the only one that reaches us. */
static int watch_children(void)
{
    struct sigaction action = {.sa_handler = on_child, .sa_flags = SA_RESTART};
    if (wakeup_open(&child_news) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return -1;
    return sigaction(SIGCHLD, &action, NULL);
}

static Call *owner_of(const Init *init, pid_t pid)
{
    vec_each (call, &init->calls)
        if ((*call)->pid == pid)
            return *call;
    uint64_t mark = mark_of(pid);
    vec_each (call, &init->calls)
        if ((*call)->state != CALL_NEW && call_owns(*call, mark, init->service))
            return *call;
    return NULL;
}

/* Looks before it reaps, because the mark goes with the zombie. */
static bool reap_one(Init *init)
{
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) < 0 || info.si_pid == 0)
        return false;
    tree_look();
    Call *call = owner_of(init, info.si_pid);
    int status = 0;
    struct rusage usage;
    if (wait4(info.si_pid, &status, WNOHANG | WUNTRACED, &usage) <= 0)
        return true;
    if (!WIFSTOPPED(status))
        intercept_reaped(info.si_pid);
    if (!call || call->announced == info.si_pid)
        return true;
    if (WIFSTOPPED(status) && !(call->pid == info.si_pid && call_announced_exit(call, &status))) {
        if (call->pid == info.si_pid)
            call_stopped(call);
        return true;
    }
    call->outcome.cpu_us += cpu_time_of(&usage);
    call->outcome.blocks_written += (uint64_t)usage.ru_oublock;
    call->outcome.peak_memory = MAX(call->outcome.peak_memory, peak_memory_of(&usage));
    if (call->pid == info.si_pid)
        call_exited(call, status, init->service);
    return true;
}

static void reap(Init *init)
{
    wakeup_clear(&child_news);
    for (int count = 0; count < MAX_REAPED_AT_ONCE; count++)
        if (!reap_one(init))
            return;
    on_child(SIGCHLD);
}

static void admit(Init *init)
{
    AUTO_CLOSE int channel = door_accept(init->service->setup->door);
    Call *call = channel < 0 ? NULL : call_new(channel);
    if (!call)
        return;
    take_fd(&channel);
    if (!vec_push(&init->calls, call))
        call_free(call);
    init->calls.failed = false;
}

static void take_drains(Init *init, Frame *frame)
{
    for (size_t i = 0; i < frame->fd_count; i++)
        if (set_nonblocking(frame->fds[i]) == 0 && vec_push(&init->drains, frame->fds[i]))
            frame_take_fd(frame, i);
    init->drains.failed = false;
}

static void obey(Init *init, Call *call, Frame *frame)
{
    int number = 0;
    MessageType type = frame->head.type;
    if (type == MESSAGE_EXEC && call->state == CALL_NEW)
        call_start(call, frame, init->service);
    else if (type == MESSAGE_PAUSE && call->state == CALL_NEW)
        init->pausing = call;
    else if (type == MESSAGE_DRAIN)
        take_drains(init, frame);
    else if (message_read(frame, &number, sizeof number) < 0 || call->state == CALL_DONE)
        return;
    else if (type == MESSAGE_SIGNAL)
        call_signal(call, number);
    else if (type == MESSAGE_END && number > CAUSE_NONE && number < CAUSE_COUNT)
        call_end(call, (Cause)number, init->service);
}

static void listen_to(Init *init, Call *call)
{
    int whole = frame_receive_some(call->channel, &call->inbox, WIRE_MAX_EXEC);
    if (whole == 0)
        return;
    if (whole > 0) {
        obey(init, call, &call->inbox);
    } else {
        close_fd(&call->channel);
        if (call->state == CALL_RUNNING)
            call_end(call, CAUSE_CANCEL, init->service);
    }
    frame_clear(&call->inbox);
}

/* Output that nobody listens to any more is thrown away, so that its writer never blocks or dies.
 */
static void drain(int *fd)
{
    char waste[16 * KIB];
    ssize_t count = read(*fd, waste, sizeof waste);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        close_fd(fd);
}

static void forget_finished(Init *init)
{
    size_t kept = 0;
    vec_each (call, &init->calls) {
        if (call_is_over(*call))
            call_free(*call);
        else
            init->calls.items[kept++] = *call;
    }
    init->calls.count = kept;
    kept = 0;
    vec_each (fd, &init->drains)
        if (*fd >= 0)
            init->drains.items[kept++] = *fd;
    init->drains.count = kept;
}

static bool is_in_use(const Init *init)
{
    vec_each (call, &init->calls)
        if ((*call)->channel >= 0 && !(*call)->is_background)
            return true;
    return false;
}

/* Gives memory back once in each pause. Returns when that is due; 0 for never. */
static uint64_t shrink_if_idle(Init *init)
{
    if (init->service->setup->traits.single || !init->idle.since_us ||
        init->shrunk_for_us == init->idle.since_us)
        return 0;
    if (now_us() < init->idle.since_us + SHRINK_AFTER_US)
        return init->idle.since_us + SHRINK_AFTER_US;
    init->shrunk_for_us = init->idle.since_us;
    resident_shrink();
    return 0;
}

static void watch(Init *init, int fd)
{
    vec_push(&init->watched, (struct pollfd){.fd = fd, .events = POLLIN});
}

static int wait_for_news(Init *init, uint64_t deadline_us)
{
    init->watched.count = 0;
    watch(init, LIFELINE_FD);
    watch(init, init->service->setup->owner);
    watch(init, child_news.fd);
    watch(init, init->service->setup->door);
    watch(init, intercept_fd());
    for (int i = 0; i < REFUSED_SOCKETS; i++)
        watch(init, refused_fd(i));
    vec_each (call, &init->calls)
        watch(init, (*call)->channel);
    vec_each (fd, &init->drains)
        watch(init, *fd);
    if (init->watched.failed)
        return -1;
    int ready = poll(init->watched.items, init->watched.count, ms_until(deadline_us));
    return ready < 0 && errno != EINTR ? -1 : 0;
}

static void act_on_news(Init *init)
{
    const struct pollfd *news = init->watched.items;
    size_t call_count = init->calls.count;
    for (size_t i = 0; i < init->drains.count; i++)
        if (news[AT_CALLS + call_count + i].revents)
            drain(&init->drains.items[i]);
    if (news[AT_CHILDREN].revents)
        reap(init);
    for (size_t i = 0; i < call_count && !init->pausing; i++)
        if (news[AT_CALLS + i].revents)
            listen_to(init, init->calls.items[i]);
    if (news[AT_LISTENER].revents & POLLIN)
        intercept_take(&init->service->setup->mounts);
    if (news[AT_REFUSED].revents || news[AT_REFUSED + 1].revents)
        refused_read();
    if (news[AT_DOOR].revents)
        admit(init);
}

/* Returns false when it is time to stop. */
static bool turn(Init *init)
{
    uint64_t next_us = 0;
    vec_each (call, &init->calls) {
        next_us = earliest(next_us, call_advance(*call, init->service));
        if (init->service->setup->traits.single && (*call)->is_reported)
            return false;
    }
    watchdog_end_turn();
    forget_finished(init);
    if (!idle_advance(&init->idle, is_in_use(init), init->service, &next_us))
        return false;
    next_us = earliest(next_us, shrink_if_idle(init));
    if (wait_for_news(init, earliest(next_us, refused_pause_end())) < 0)
        return false;
    if (init->watched.items[AT_LIFELINE].revents || init->watched.items[AT_OWNER].revents)
        return false;
    act_on_news(init);
    if (init->pausing)
        pause_serve(TAKE(init->pausing)->channel, init->service);
    return true;
}

static void kill_if_ours(pid_t pid, uint64_t mark, void *context UNUSED)
{
    if (mark_was_given(mark))
        kill(pid, SIGKILL);
}

void end_children(void (*kill_one)(pid_t pid, uint64_t mark, void *context), uint64_t patience_us)
{
    uint64_t deadline_us = now_us() + patience_us;
    while (has_children() && now_us() < deadline_us) {
        if (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        tree_each(kill_one, NULL);
        poll(NULL, 0, 1);
    }
}

int serve(const Service *service)
{
    Init init = {.service = service};
    if (watch_children() < 0)
        return -1;
    while (turn(&init))
        continue;
    /* PID 1 takes its namespace with it. Any other init must do that itself. */
    if (!service->is_alone)
        end_children(kill_if_ours, LAST_SWEEP_US);
    return 0;
}
