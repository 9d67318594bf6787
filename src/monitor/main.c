/* The monitor's event loop: messages from its owner and from calls, inotify, and timers. */
#include "monitor/monitor.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/pack.h"
#include "monitor/history/history.h"
#include "monitor/state.h"
#include "os/process.h"
#include "os/resident.h"
#include "os/socket.h"
#include "workspace/listing.h"

enum {
    /* Most commands end sooner, and then inotify would cost more than their launch. */
    WATCH_AFTER_US = 5 * 1000,
    RETRY_US = 5 * 1000,
    POLL_US = 20 * 1000,   /* in place of inotify, and for the first sample after a call */
    TICK_US = 1000 * 1000, /* while the sandbox has processes */
    /* After the end, for the calls to settle. Their owner may be stopped, or dead. */
    LAST_CALL_US = 100 * 1000,
    END_PATIENCE_MS = 10 * 1000,
    OWNER_PATIENCE_MS = 1000,
    /* For a sandbox whose owner died before it could tell us of the init. */
    BLIND_WAIT_MS = 200,
    MIN_SEARCH_US = 100,
    START_CPU_US = 1000,   /* what a program uses that does nothing */
    BUSY_SEARCH_US = 1000, /* a command that has earned less has done next to nothing */
    WRITER_SEARCH_US = 100 * 1000,
    MAX_SEARCH_US = 500 * 1000,

    AT_OWNER = 0,
    AT_PARENT,
    AT_DOOR,
    AT_INIT,
    AT_WATCH,
    AT_CALLS,
};

typedef struct {
    int channel;
    Frame frame;
    uint64_t began_us; /* 0 unless it has begun and not settled */
    bool is_unattended;
} Call;

typedef struct {
    Monitor monitor;
    Frame plan; /* the Monitor's strings point into these two */
    Frame settings;
    int parent; /* readable once the owner has died; a fork of it keeps its socket open */
    VEC(Call) calls;
    uint64_t tick_us;    /* when to look next without being asked; 0 for never */
    uint64_t indexes_us; /* when a tick may next read the indexes that have changed */
    bool is_settled;     /* after the sandbox's end */
    bool has_reported;   /* that, to the one call of a plain run */
    bool is_unsettled;   /* a call has gone without a word */
    bool has_failed;
    Error failure;
} Server;

static int read_settings(Server *server, Error *err)
{
    Monitor *monitor = &server->monitor;
    Setup setup = SETUP_EMPTY;
    if (frame_receive(MONITOR_FD_OWNER, &server->plan, WIRE_MAX_SETUP, 0) < 0 ||
        plan_read(&server->plan, &setup) < 0 ||
        frame_receive(MONITOR_FD_OWNER, &server->settings, WIRE_MAX_SETUP, 0) < 0)
        return fail_errno_as(err, "protocol", "hear from the sandbox's owner");
    monitor->mounts = setup.mounts;
    buf_free(&setup.network);
    buf_free(&setup.host_ports);
    Unpacker in = unpack_start(&server->settings.body);
    if (!same(unpack_text(&in) ?: "", HUTCH_VERSION))
        return fail(err, "installation",
                    "the hutch command is from another release than the library");
    unpack_bytes(&in, &monitor->traits, sizeof monitor->traits);
    monitor->state = unpack_text(&in);
    monitor->backend = unpack_text(&in);
    unpack_texts(&in, &monitor->roots);
    unpack_texts(&in, &monitor->written);
    monitor->tools = (unsigned)unpack_number(&in);
    unpack_buf(&in, &monitor->masks.scope.packed);
    for (uint64_t left = unpack_number(&in); left > 0 && !in.failed; left--) {
        Checkout checkout = {.top = unpack_text(&in)};
        checkout.gitdir = unpack_text(&in);
        checkout.common = unpack_text(&in);
        checkout.is_made_inside = unpack_number(&in);
        in.failed |=
            !checkout.gitdir || !checkout.common || !vec_push(&monitor->checkouts, checkout);
    }
    if (in.failed || !monitor->state || setenv("HUTCH_STATE_DIR", monitor->state, 1) < 0)
        return fail(err, "protocol", "the monitor's settings make no sense");
    return secret_scope_unpack(&monitor->masks.scope, err);
}

static void end_sandbox(Monitor *monitor)
{
    if (monitor->init >= 0 && monitor->traits.has_mounts)
        best_effort(process_kill(monitor->init));
    struct pollfd end = {monitor->init, POLLIN};
    best_effort(
        TEMP_FAILURE_RETRY(poll(&end, 1, monitor->init < 0 ? BLIND_WAIT_MS : END_PATIENCE_MS)));
}

/* A sandbox whose guards cannot be put back must not go on. */
static void repair(Server *server)
{
    if (server->has_failed || (held_repair(&server->monitor, &server->failure) == 0 &&
                               masks_repair(&server->monitor, &server->failure) == 0))
        return;
    server->has_failed = true;
    keep_warn(&server->monitor, "the sandbox was ended: %s", server->failure.message);
    end_sandbox(&server->monitor);
}

static void look(Server *server, bool settling)
{
    Monitor *monitor = &server->monitor;
    monitor->wants_look = monitor->wants_retry = false;
    monitor->is_settling = settling;
    /* A plain run that has only just started has had no time to lose a guard. */
    if (monitor->watch.was_tried || !monitor->traits.single)
        repair(server);
    git_folders_look(monitor, settling);
    held_look(monitor);
    if (monitor->needs_repair || monitor->needs_refresh) {
        repair(server);
        held_look(monitor);
        repair(server);
    }
    monitor->needs_repair = false;
    history_rest(monitor);
}

/* In place of a look, while all is quiet. The host may have moved a folder above a guard. */
static void repair_only(Server *server, bool settling)
{
    server->monitor.is_settling = settling;
    repair(server);
}

static void check_history(Monitor *monitor, uint64_t budget_us)
{
    if (monitor->history_is_due || activity_has_run(monitor))
        history_check(monitor, budget_us);
    monitor->history_is_due = false;
}

/*
 * The search may take a share of the call's time. A plain run that has written files gets more,
 * since no search in the background follows it.
 */
static uint64_t search_budget(const Monitor *monitor, const Settlement *call, uint64_t wall_us)
{
    uint64_t work_us = call->cpu_us - MIN(call->cpu_us, START_CPU_US);
    uint64_t share_us = MIN_SEARCH_US + MIN(work_us / 4, 3000) + wall_us / 50;
    uint64_t extra_us = monitor->traits.single ? WRITER_SEARCH_US : MIN(call->cpu_us, 10 * 1000);
    return MIN(share_us + (call->blocks_written ? extra_us : 0), MAX_SEARCH_US);
}

static void settle(Server *server, uint64_t search_us)
{
    Monitor *monitor = &server->monitor;
    uint64_t sample = activity_sample(monitor, false);
    bool is_busy = search_us > BUSY_SEARCH_US;
    bool may_skip = !is_busy && !monitor->has_ended && quiet_holds(monitor);
    monitor->quiet.has_skipped |= may_skip;
    if (!may_skip)
        check_history(monitor, is_busy ? search_us : 0);
    search_now(monitor, search_us);
    if (may_skip && quiet_holds(monitor))
        repair_only(server, true);
    else
        look(server, true);
    git_folders_mark_new(monitor);
    if (server->is_settled)
        held_close(monitor);
    copies_settle(monitor);
    history_rest(monitor);
    if (monitor->needs_refresh)
        repair(server);
    bool search_was_due = monitor->search.is_due;
    activity_accept(monitor, sample);
    monitor->search.is_due = search_was_due || !monitor->activity.is_idle;
    monitor->history_is_due = !monitor->activity.is_idle;
    server->tick_us = now_us() + POLL_US;
}

static void settle_for_good(Server *server, uint64_t search_us)
{
    server->monitor.has_ended = server->is_settled = true;
    settle(server, search_us);
}

static void set_open(Server *server, Call *call, bool is_open)
{
    server->monitor.activity.open_calls += (size_t)is_open - (call->began_us != 0);
    if (!call->is_unattended)
        masks_count_call(&server->monitor.masks, is_open - (call->began_us != 0));
    call->began_us = is_open ? now_us() : 0;
}

static int begin_call(Server *server, Call *call)
{
    Monitor *monitor = &server->monitor;
    monitor->masks.is_due |= !monitor->masks.is_watched;
    copies_drop_reviewed(monitor);
    bool is_quiet = quiet_begin_call(monitor);
    if (!is_quiet)
        check_history(monitor, 0);
    (is_quiet ? repair_only : look)(server, monitor->activity.open_calls == 0);
    if (server->has_failed)
        return failure_send(call->channel, &server->failure);
    if (!is_quiet)
        history_remember(monitor);
    activity_begin_call(monitor);
    Settlement asked = {0};
    best_effort(message_read(&call->frame, &asked, sizeof asked));
    set_open(server, call, false);
    call->is_unattended = asked.is_unattended;
    set_open(server, call, true);
    server->tick_us =
        earliest(server->tick_us, now_us() + (monitor->watch.was_tried ? TICK_US : WATCH_AFTER_US));
    return frame_send(call->channel, MONITOR_READY, NULL, NULL, 0);
}

static int send_report(Monitor *monitor, int channel)
{
    Result *report = monitor->report;
    AUTO_BUF Buf body = {0};
    if (json_array_size(report->warnings) > 0) {
        AUTO_JSON json_t *value = json_pack("{sO sO sO}", "warnings", report->warnings, "notes",
                                            report->notes, "extra", report->extra);
        json_add(&body, value, false);
    }
    if (frame_send(channel, MONITOR_REPORT, &body, NULL, 0) < 0)
        return -1;
    json_array_clear(report->warnings);
    json_array_clear(report->notes);
    json_object_clear(report->extra);
    return 0;
}

static int settle_call(Server *server, Call *call)
{
    Monitor *monitor = &server->monitor;
    Settlement asked = {0};
    uint64_t wall_us = call->began_us ? now_us() - call->began_us : 0;
    best_effort(message_read(&call->frame, &asked, sizeof asked));
    set_open(server, call, false);
    /* The init of a plain run ends all its processes before it reports, unless it was lost. */
    if (monitor->traits.single && activity_sample(monitor, false) == 0)
        end_sandbox(monitor);
    if (!server->is_settled)
        (monitor->traits.single ? settle_for_good
                                : settle)(server, search_budget(monitor, &asked, wall_us));
    server->has_reported = monitor->traits.single;
    if (!asked.takes_report)
        return frame_send(call->channel, MONITOR_REPORT, NULL, NULL, 0);
    return send_report(monitor, call->channel);
}

/* Returns false once the channel is done with. */
static bool read_call(Server *server, Call *call)
{
    int whole = frame_receive_some(call->channel, &call->frame, sizeof(Settlement));
    if (whole == 0)
        return true;
    if (whole > 0)
        whole = call->frame.head.type == MONITOR_BEGIN ? begin_call(server, call)
                                                       : settle_call(server, call);
    frame_clear(&call->frame);
    if (whole >= 0)
        return true;
    /* Its client was killed, and the init is ending the command. */
    if (call->began_us)
        server->is_unsettled = true;
    server->tick_us = earliest(server->tick_us, call->began_us ? now_us() + POLL_US : 0);
    set_open(server, call, false);
    close_fd(&call->channel);
    return false;
}

/* Returns false once the owner is gone. */
static bool read_owner(Monitor *monitor)
{
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(MONITOR_FD_OWNER, &frame, 0, 0) < 0 || frame.head.type != MONITOR_WALLS)
        return false;
    monitor->init = frame_take_fd(&frame, 0);
    for (size_t i = 0; i < REPAIR_FDS; i++)
        monitor->walls[i] = frame_take_fd(&frame, 1 + i);
    return true;
}

static void tick(Server *server)
{
    Monitor *monitor = &server->monitor;
    watch_update(monitor);
    if (server->is_unsettled) {
        server->is_unsettled = false;
        settle(server, 0);
        return;
    }
    /* After an event, what is missing may be the host's own doing. */
    if (monitor->quiet.has_skipped && quiet_holds(monitor))
        history_check(monitor, 0);
    monitor->quiet.has_skipped = false;
    uint64_t sample = activity_sample(monitor, true);
    monitor->is_ticking = now_us() >= server->indexes_us;
    if (monitor->is_ticking)
        server->indexes_us = now_us() + TICK_US;
    look(server, false);
    monitor->is_ticking = false;
    activity_accept(monitor, sample);
    uint64_t interval_us = monitor->watch.inotify < 0 ? POLL_US : TICK_US;
    server->tick_us = monitor->activity.is_idle ? 0 : now_us() + interval_us;
    if (monitor->activity.is_idle)
        resident_shrink();
}

/* Does what is due. Returns when something is due next; 0 for never. */
static uint64_t run_timers(Server *server)
{
    Monitor *monitor = &server->monitor;
    if (server->is_settled || monitor->init < 0)
        return 0;
    if (monitor->has_ended && now_us() >= server->tick_us)
        settle_for_good(server, MAX_SEARCH_US);
    if (monitor->has_ended)
        return server->is_settled ? 0 : server->tick_us;
    size_t folders = monitor->git_folders.count;
    uint64_t search_us = search_on(monitor);
    if (server->tick_us && now_us() >= server->tick_us) {
        tick(server);
    } else if (monitor->wants_look || monitor->git_folders.count > folders) {
        search_now(monitor, 0);
        look(server, false);
        watch_update(monitor);
    }
    if (monitor->publish_us && now_us() >= monitor->publish_us)
        keep_publish(monitor, false);
    if (monitor->wants_retry || monitor->wants_look)
        server->tick_us = earliest(server->tick_us, now_us() + RETRY_US);
    return earliest(earliest(server->tick_us, search_us), monitor->publish_us);
}

/* Returns false once the owner is gone, or the sandbox and its calls. */
static bool serve_once(Server *server)
{
    Monitor *monitor = &server->monitor;
    uint64_t deadline_us = run_timers(server);
    AUTO_VEC VEC(struct pollfd) watched = {0};
    const int fixed[AT_CALLS] = {MONITOR_FD_OWNER, server->parent, MONITOR_FD_DOOR,
                                 monitor->has_ended ? -1 : monitor->init,
                                 server->is_settled ? -1 : monitor->watch.inotify};
    for (size_t i = 0; i < AT_CALLS; i++)
        vec_push(&watched, (struct pollfd){fixed[i], POLLIN});
    vec_each (call, &server->calls)
        vec_push(&watched, (struct pollfd){call->channel, POLLIN});
    if (watched.failed || poll(watched.items, watched.count, ms_until(deadline_us)) < 0)
        return !watched.failed && errno == EINTR;

    if (watched.items[AT_OWNER].revents)
        return read_owner(monitor);
    if (watched.items[AT_PARENT].revents)
        return false;
    if (watched.items[AT_INIT].revents) {
        monitor->has_ended = true;
        server->tick_us = now_us() + LAST_CALL_US;
    }
    if (watched.items[AT_WATCH].revents)
        watch_read(monitor);
    size_t kept = 0;
    for (size_t i = 0; i < server->calls.count; i++)
        if (!watched.items[AT_CALLS + i].revents || read_call(server, &server->calls.items[i]))
            server->calls.items[kept++] = server->calls.items[i];
    server->calls.count = kept;
    /* A plain run has no further call, and its owner is about to wait for our exit. */
    if (server->has_reported)
        return false;
    int channel = watched.items[AT_DOOR].revents ? door_accept(MONITOR_FD_DOOR) : -1;
    if (channel >= 0 && !vec_push(&server->calls, (Call){channel}))
        close(channel);
    return !monitor->has_ended || server->calls.count > 0;
}

/* Ignores the signals that would end our owner, and the SIGIO that a broken lease sends. */
static void detach_from_owner(void)
{
    static const int ignored[] = {SIGHUP,  SIGINT, SIGQUIT, SIGTERM,
                                  SIGPIPE, SIGIO,  SIGXFSZ, SIGTSTP};
    for (size_t i = 0; i < COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        best_effort(setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}));
    best_effort(prctl(PR_SET_NAME, "hutch-monitor"));
    best_effort(chdir("/"));
}

/*
 * A run that was killed could not delete its log. Its socket may close before the lock on its name
 * does, so this waits for the end of the process. An owner that lives only shuts the socket down.
 */
static void sweep_after_owner(const Server *server)
{
    struct pollfd owner = {MONITOR_FD_OWNER};
    if (server->parent >= 0 && poll(&owner, 1, 0) > 0)
        best_effort(poll(&(struct pollfd){server->parent, POLLIN}, 1, OWNER_PATIENCE_MS));
    listing_sweep(server->monitor.state);
}

int monitor_main(Error *err)
{
    static Server server = {
        .monitor = {
            .init = -1, .walls = {-1, -1, -1}, .watch.inotify = -1, .activity.is_idle = true}};
    Monitor *monitor = &server.monitor;
    detach_from_owner();
    server.parent = process_watch(getppid());
    if (!(monitor->report = result_new()))
        return fail_memory(err);
    if (read_settings(&server, err) < 0 || held_open(monitor, err) < 0 ||
        history_open(monitor, err) < 0)
        return -1;
    git_folders_open(monitor);

    while (serve_once(&server))
        continue;
    if (!server.is_settled && monitor->activity.periods.count > 0) {
        end_sandbox(monitor);
        settle_for_good(&server, monitor->activity.is_idle ? 0 : MAX_SEARCH_US);
    }
    held_close(monitor);
    if (monitor->traits.single && !server.has_reported)
        sweep_after_owner(&server);
    /* The last close of an inotify descriptor waits for the kernel, and our owner waits for us. */
    close_in_background(monitor->watch.inotify);
    return 0;
}
