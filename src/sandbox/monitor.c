#include "sandbox/monitor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/pack.h"
#include "base/path.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/spawn.h"

/* Long enough to check and restore a large history. */
#define PATIENCE_US (UINT64_C(600) * 1000 * 1000)

struct MonitorLink {
    pid_t pid;
    int owner; /* our end of MONITOR_FD_OWNER */
    int door;
};

static int (*run_in_fork)(Error *err);

void monitor_allow_fork(int (*run)(Error *err))
{
    run_in_fork = run;
}

/* A folder of the user's in which a command could make a repository. A package cache is none. */
static bool is_root(const Plan *plan, const Mount *mount)
{
    return mount->kind == MOUNT_WRITE && mount->flags & MOUNT_IS_FOLDER &&
           !(mount->flags & MOUNT_OURS) &&
           (mount->origin == FROM_USER || (plan->workdir && same(mount->source, plan->workdir)));
}

static bool is_needed(const Plan *plan, const Launched *launched)
{
#ifdef __APPLE__
    /* Seatbelt's rules go by name, so they hold for absent and replaced files by themselves. */
    return false;
#endif
    if (launched->setup.traits.without_walls)
        return false;
    vec_each (mount, &plan->mounts)
        if (is_root(plan, mount) || (mount->flags & MOUNT_GUARD && !launched->backend->is_in_place))
            return true;
    return false;
}

static int send_settings(int owner, const Plan *plan, const Launched *launched, bool is_for_grant,
                         Error *err)
{
    MonitorTraits traits = {.single = launched->setup.traits.single,
                            .has_mounts = !launched->backend->is_in_place,
                            .allow_git_config = policy_flag(plan->policy, OPT_ALLOW_GIT_CONFIG),
                            .is_for_grant = is_for_grant};
    AUTO_VEC Strings roots = {0};
    vec_each (mount, &plan->mounts)
        if (is_root(plan, mount))
            vec_push(&roots, mount->source);
    AUTO_BUF Buf body = {.failed = roots.failed};
    pack_text(&body, HUTCH_VERSION);
    pack_bytes(&body, &traits, sizeof traits);
    pack_text(&body, plan->state);
    pack_text(&body, launched->backend->name);
    pack_texts(&body, &roots);
    pack_texts(&body, &plan->written);
    pack_number(&body, plan->tools);
    pack_bytes(&body, buf_text(&plan->secret_scope), plan->secret_scope.size);
    pack_number(&body, plan->checkouts.count);
    vec_each (checkout, &plan->checkouts) {
        pack_text(&body, checkout->top);
        pack_text(&body, checkout->gitdir);
        pack_text(&body, checkout->common);
        pack_number(&body, checkout->is_made_inside);
    }
    /* The init's own message will do, unless its paths were translated for lack of mounts. */
    const Setup untranslated = {.mounts = plan->mounts, .network_link = -1};
    if (plan_send(owner, launched->in_place || is_for_grant ? &untranslated : &launched->setup) <
            0 ||
        frame_send(owner, MONITOR_SETTINGS, &body, NULL, 0) < 0)
        return fail_errno(err, "give the monitor the plan");
    return 0;
}

/* The fork ends up much as program_spawn would have left a new program. */
static _Noreturn void become_monitor(const int fds[MONITOR_FD_END])
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int moved[MONITOR_FD_END];
    /* What is sent to our group must not reach it. A session would also cost an autogroup. */
    bool is_ready = setpgid(0, 0) == 0;
    for (int place = 0; place < MONITOR_FD_END; place++)
        moved[place] = fds[place] < 0 ? null : fcntl(fds[place], F_DUPFD, MONITOR_FD_END);
    for (int place = 0; place < MONITOR_FD_END; place++)
        is_ready &= dup2(moved[place], place) >= 0;
    Error err;
    _exit(is_ready && close_from(MONITOR_FD_END) == 0 && run_in_fork(&err) == 0 ? 0 : EXIT_REFUSED);
}

static pid_t start_process(const int fds[MONITOR_FD_END], bool may_fork, Error *err)
{
    const char *const argv[] = {"hutch", MONITOR_SUBCOMMAND, NULL};
    if (!run_in_fork || !may_fork)
        return program_spawn(PROGRAM_COMMAND, argv, NULL, fds, MONITOR_FD_END, err);
    pid_t pid = fork();
    if (pid == 0)
        become_monitor(fds);
    return pid < 0 ? fail_errno(err, "start the monitor") : pid;
}

static int start(MonitorLink **link, const Plan *plan, const Launched *launched, bool is_for_grant,
                 Error *err)
{
    if (!is_needed(plan, launched))
        return 0;
    if (!(*link = malloc(sizeof **link)))
        return fail_memory(err);
    int owner[2] = {-1, -1};
    int door[2] = {-1, -1};
    bool has_sockets = socket_pair(SOCK_STREAM, owner) == 0 && door_make(door) == 0;
    const int fds[] = {-1, -1, -1, [MONITOR_FD_OWNER] = owner[1], [MONITOR_FD_DOOR] = door[1]};
    pid_t pid = has_sockets ? start_process(fds, !is_for_grant, err)
                            : fail_errno(err, "make a socket pair");
    close_fd(&owner[1]);
    close_fd(&door[1]);
    **link = (MonitorLink){pid, owner[0], door[0]};
    return pid < 0 ? -1 : send_settings(owner[0], plan, launched, is_for_grant, err);
}

int monitor_start(MonitorLink **link, const Plan *plan, const Launched *launched, Error *err)
{
    return start(link, plan, launched, false, err);
}

int monitor_start_for_grant(MonitorLink **link, const Plan *plan, const Launched *launched,
                            Error *err)
{
    return start(link, plan, launched, true, err);
}

int monitor_show_walls(const MonitorLink *link, const Launched *launched, Error *err)
{
    int fds[1 + REPAIR_FDS] = {launched->watch};
    size_t count = 1;
    for (size_t i = 0; i < REPAIR_FDS && launched->for_repairs[i] >= 0; i++)
        fds[count++] = launched->for_repairs[i];
    if (link && frame_send(link->owner, MONITOR_WALLS, NULL, fds, count) < 0)
        return fail_errno(err, "show the monitor the sandbox");
    return 0;
}

int monitor_door(const MonitorLink *link)
{
    return link ? link->door : -1;
}

int monitor_end_fd(const MonitorLink *link)
{
    return link ? link->owner : -1;
}

void monitor_stop(MonitorLink *link)
{
    if (!link)
        return;
    if (link->pid > 0) {
        /* Closing would not do: a fork of our caller may hold a copy. */
        shutdown(link->owner, SHUT_WR);
        AUTO_FRAME Frame never = {0};
        if (frame_receive(link->owner, &never, 0, now_us() + PATIENCE_US) < 0 && errno == ETIMEDOUT)
            kill(link->pid, SIGKILL);
        process_reap(link->pid);
    }
    close_fd(&link->owner);
    close_fd(&link->door);
    free(link);
}

static int ask(int channel, MonitorMessage type, Settlement body, Frame *answer)
{
    if (message_send(channel, (MessageType)type, &body, sizeof body, -1) < 0)
        return -1;
    return frame_receive(channel, answer, MONITOR_MAX_MESSAGE, now_us() + PATIENCE_US);
}

int monitor_begin_call(int channel, bool is_unattended, Error *err)
{
    AUTO_FRAME Frame answer = {0};
    if (channel < 0)
        return 0;
    if (ask(channel, MONITOR_BEGIN, (Settlement){.is_unattended = is_unattended}, &answer) < 0)
        return fail_errno_as(err,
                             errno == EPIPE || errno == ECONNRESET ? "sandbox_ended" : "system",
                             "hear from the sandbox's monitor");
    return answer.head.type == MONITOR_READY ? 0 : failure_read(&answer, err);
}

void monitor_settle_call(int channel, Settlement settlement, Result *result)
{
    AUTO_FRAME Frame answer = {0};
    if (channel < 0)
        return;
    if (ask(channel, MONITOR_SETTLE, settlement, &answer) < 0) {
        /* The monitor of a sandbox that was stopped has settled by itself. */
        if (result->has_error)
            return;
        fail(&result->error, "sandbox_ended",
             "the sandbox's monitor has ended, so held paths and git's history were not checked");
        result->has_error = true;
        return;
    }
    AUTO_JSON json_t *report =
        answer.body.size ? json_loadb(answer.body.data, answer.body.size, 0, NULL) : NULL;
    json_array_extend(result->warnings, json_object_get(report, "warnings"));
    json_array_extend(result->notes, json_object_get(report, "notes"));
    json_object_update(result->extra, json_object_get(report, "extra"));
}
