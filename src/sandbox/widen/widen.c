/*
 * For a path, the policy is compiled again with the new rule, and the entries of that Plan at and
 * below the path are mounted by hutch-init (helper/walls/linux/stage_grant.c). So the folder has
 * the guards that a start would have given it.
 */
#include "sandbox/widen/widen.h"

#include <signal.h>

#include "backend/stage.h"
#include "os/process.h"
#include "os/wakeup.h"
#include "sandbox/state.h"
#include "sandbox/widen/entries.h"
#include "sandbox/widen/present_view.h"
#include "sandbox/widen/watch.h"

enum {
    MAX_ADDED_PATHS = 64,
    PATIENCE_MS = 10000,
};

typedef struct {
    Plan *plan; /* cut down to the path */
    PathWatch *watch;
} AddedPath;

typedef struct Widening {
    Mounts shown; /* as in LiveView; empty until the first path */
    AddedPath paths[MAX_ADDED_PATHS];
    size_t path_count;
    Plan *network; /* for a relay that came late */
} Widening;

static LiveView view_of(const Sandbox *sandbox)
{
    const Widening *widening = sandbox->widening;
    size_t count = widening ? widening->path_count : 0;
    return (LiveView){sandbox->plan, count ? &widening->shown : &sandbox->plan->mounts, count,
                      sandbox->launched.enforcement.landlock_files};
}

PathState plan_judge_path(const Plan *plan, const char *path, bool is_writable)
{
    return entries_judge(&(LiveView){plan, &plan->mounts}, path, is_writable);
}

PathState sandbox_judge_path(const Sandbox *sandbox, const char *path, bool is_writable)
{
    LiveView view = view_of(sandbox);
    return entries_judge(&view, path, is_writable);
}

static Widening *begin_widening(Sandbox *sandbox, const char *what, Error *err)
{
    const Backend *backend = sandbox->launched.backend;
    if (!same(backend->name, "native"))
        fail(err, "unenforceable", "the %s backend cannot add %s to a sandbox that runs",
             backend->name, what);
    else if (!sandbox->widening && !(sandbox->widening = calloc(1, sizeof(Widening))))
        fail_memory(err);
    return sandbox->widening;
}

static int run_stage(const Sandbox *sandbox, const char *stage, Setup *setup, Error *err)
{
    const int *walls = sandbox->launched.for_repairs;
    setup->mount_namespace = walls[REPAIR_NAMESPACE];
    setup->stock = walls[REPAIR_STOCK];
    pid_t pid = -1;
    AUTO_CLOSE int lifeline = stage_start(stage, setup, &pid, err);
    if (lifeline < 0)
        return -1;
    best_effort(frame_send(lifeline, MESSAGE_PLAN, NULL, &walls[REPAIR_ROOT], 1));
    AUTO_FRAME Frame frame = {0};
    int outcome = stage_receive(lifeline, &frame, err);
    if (outcome < 0)
        kill(pid, SIGKILL);
    process_reap(pid);
    return outcome;
}

/* Adding a path */

static int mount_entries(const Sandbox *sandbox, const Plan *plan, const Mount *link, Error *err)
{
    Setup setup = SETUP_EMPTY;
    vec_each (mount, &plan->mounts)
        vec_push(&setup.mounts, *mount);
    if (link->target)
        vec_push(&setup.mounts, *link);
    int outcome = setup.mounts.failed ? fail_memory(err) : run_stage(sandbox, "grant", &setup, err);
    vec_free(&setup.mounts);
    return outcome;
}

/* A failure other than the stage's own word may have left the path shown, and unwatched. */
static int show_and_watch(Sandbox *sandbox, const AddedPath *added, const Mount *link, Error *err)
{
    int mounted = mount_entries(sandbox, added->plan, link, err);
    if (mounted == 0 && path_watch_show_walls(added->watch, err) == 0)
        return 0;
    if (mounted < 0 && !same(err->code, GRANT_HALF_DONE) && !same(err->code, "sandbox_ended") &&
        !same(err->code, "timeout"))
        return -1;
    sandbox_stop(sandbox);
    error_set_code(err, "sandbox_ended");
    return with_context(err, "the sandbox was ended");
}

int sandbox_add_path(Sandbox *sandbox, Plan *wider, const char *path, Error *err)
{
    CLEANUP(plan_release) Plan *plan = wider;
    Widening *widening = begin_widening(sandbox, "a path", err);
    if (!widening)
        return -1;
    if (widening->path_count == MAX_ADDED_PATHS)
        return fail(err, "unenforceable", "at most %d paths can be added to a sandbox that runs",
                    MAX_ADDED_PATHS);
    LiveView view = view_of(sandbox);
    Mount link = {0};
    AUTO_VEC Mounts shown = {0};
    AddedPath added = {plan};
    if (entries_cut_down(&view, plan, path, &link, err) < 0 ||
        entries_list_shown(&view, &plan->mounts, &link, &shown, err) < 0 ||
        path_watch_start(&added.watch, sandbox, plan, err) < 0)
        return -1;
    /* First, or a command that ends now would be blamed for the mount point in its home. */
    present_view_write(sandbox->log.path, &shown);
    if (show_and_watch(sandbox, &added, &link, err) < 0) {
        path_watch_end(added.watch, NULL);
        present_view_write(sandbox->log.path, view.shown);
        return -1;
    }
    widening->paths[widening->path_count++] = (AddedPath){TAKE(plan), added.watch};
    Mounts before = widening->shown;
    widening->shown = shown;
    shown = before;
    return 0;
}

/* Adding a relay */

/* Any rule brings a relay about, and this name never exists (RFC 6761). */
static Plan *plan_for_relay(Error *err)
{
    CLEANUP(policy_release) Policy *policy = policy_new();
    if ((policy ? policy_add(policy, OPT_DENY_HOST, "invalid", NULL, NULL, err)
                : fail_memory(err)) < 0)
        return NULL;
    return plan_compile(policy, &(PlanContext){.without_workdir = true}, err);
}

/*
 * The stage finds the network namespace through a process inside, and an idle workspace has only
 * its init, which is not dumpable. Once this command has echoed a byte, it is past its execve.
 */
static Process *start_placeholder(Sandbox *sandbox)
{
    Error ignored;
    AUTO_COMMAND Command *command = command_new((const char *const[]){"/bin/cat", NULL});
    if (!command)
        return NULL;
    hutch_command_keep_input_open(command);
    command->is_internal = true;
    Process *process = process_start(sandbox, command, &ignored);
    char byte = 0;
    if (process && process_write(process, &byte, 1, PATIENCE_MS, &ignored) == 1)
        best_effort(hutch_process_read(process, NULL, &byte, 1, PATIENCE_MS));
    return process;
}

static int start_relay(Sandbox *sandbox, Relay **relay, Error *err)
{
    AUTO_PROCESS Process *placeholder UNUSED =
        sandbox->is_single ? NULL : start_placeholder(sandbox);
    Setup setup = SETUP_EMPTY;
    int outcome = relay_prepare(relay, sandbox->widening->network, true, &setup.network,
                                &setup.network_link, err)
                      ?: run_stage(sandbox, "network", &setup, err);
    buf_free(&setup.network);
    close_fd(&setup.network_link);
    return outcome ?: relay_start(*relay, sandbox_relay_listener(sandbox), err);
}

int sandbox_add_relay(Sandbox *sandbox, Error *err)
{
    if (sandbox->relay)
        return 0;
    Widening *widening = begin_widening(sandbox, "a network", err);
    if (!widening || !(widening->network = widening->network ?: plan_for_relay(err)))
        return -1;
    Relay *relay = NULL;
    if (start_relay(sandbox, &relay, err) < 0) {
        relay_stop(relay);
        return -1;
    }
    lock_take(&sandbox->lock);
    sandbox->relay = relay;
    sandbox->ticket.relay = relay_door(relay);
    lock_give(&sandbox->lock);
    return 0;
}

/* The end */

void sandbox_settle_paths(Sandbox *sandbox, Result *result)
{
    Widening *widening = sandbox->widening;
    if (!widening)
        return;
    wait_readable(sandbox_end_fd(sandbox), -1, PATIENCE_MS);
    for (size_t at = 0; at < widening->path_count; at++)
        path_watch_end(TAKE(widening->paths[at].watch), result);
}

void widening_free(Widening *widening)
{
    if (!widening)
        return;
    for (size_t at = 0; at < widening->path_count; at++)
        plan_free(widening->paths[at].plan);
    vec_free(&widening->shown);
    plan_free(widening->network);
    free(widening);
}
