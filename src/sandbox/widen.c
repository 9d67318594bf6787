/*
 * The policy is compiled again with the new rule, and the entries of that Plan at and below the
 * path are mounted by hutch-init (helper/walls/linux/stage_grant.c). So the folder has the guards
 * that a start would have given it. It also gets a monitor of its own, since the first one's
 * private copies and the init's filter are fixed. That one works as under bubblewrap: held paths
 * are read-only, new ones are moved aside, and history is put back.
 */
#include "sandbox/widen.h"

#include <signal.h>

#include "backend/stage.h"
#include "base/path.h"
#include "os/process.h"
#include "os/wakeup.h"
#include "policy/look.h"
#include "sandbox/state.h"

/* Landlock's domain cannot be widened, but it allows writing in whatever is mounted below this. */
#define WRITABLE_PLACE "/dev/shm"
#define DETOUR WRITABLE_PLACE "/.granted-"

enum {
    MAX_ADDED_PATHS = 64,
    SETTLE_INTERVAL_MS = 5000,
    END_PATIENCE_MS = 10000,
};

typedef struct {
    Sandbox *sandbox;
    Plan *plan; /* cut down to the path */
    MonitorLink *monitor;
    int call; /* always open at the monitor, which does not hear of the sandbox's commands */
    Wakeup stop;
    pthread_t thread;
    bool has_thread;
} AddedPath;

typedef struct Widening {
    Mounts shown; /* the Plan's entries and the added ones, sorted; empty until the first path */
    VEC(AddedPath *) paths;
    Plan *network; /* for a relay that came late */
} Widening;

static const Mounts *shown_by(const Sandbox *sandbox)
{
    const Widening *widening = sandbox->widening;
    return widening && widening->shown.count ? &widening->shown : &sandbox->plan->mounts;
}

static bool is_detour(const Mount *mount)
{
    return mount->kind == MOUNT_LINK && starts_with(mount->source, DETOUR);
}

static PathState judge(const Plan *plan, const Mounts *mounts, const char *path, bool is_writable)
{
    AUTO_ARENA Arena arena = {0};
    bool in_workdir = plan->workdir && path_within(path, plan->workdir);
    const char *place =
        in_workdir ? path_move(&arena, path, plan->workdir, plan->workdir_at) : path;
    const Mount *holder = mounts_holder_of_path(mounts, place);
    if (holder && is_detour(holder)) {
        place = path_move(&arena, place, holder->target, holder->source);
        holder = mounts_holder_of_path(mounts, place);
    }
    if (!holder)
        return PATH_IS_NEW;
    bool shows_it = mount_has_source(holder) &&
                    same(path_move(&arena, place, holder->target, holder->source), path);
    if (shows_it && (!is_writable || mount_is_writable(holder)))
        return PATH_IS_SHOWN;
    return holder->flags & (MOUNT_GUARD | MOUNT_HELD) ? PATH_IS_PROTECTED : PATH_IS_NEW;
}

PathState plan_judge_path(const Plan *plan, const char *path, bool is_writable)
{
    return judge(plan, &plan->mounts, path, is_writable);
}

PathState sandbox_judge_path(const Sandbox *sandbox, const char *path, bool is_writable)
{
    return judge(sandbox->plan, shown_by(sandbox), path, is_writable);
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

/* Choosing the entries */

static int fail_in_the_way(const Mount *mount, Error *err)
{
    return fail(err, "unenforceable", "the running sandbox has something else at %s (%s)",
                mount->target, mount->reason ?: "an earlier grant");
}

static bool is_in_place(const Mount *mount)
{
    return mount_has_source(mount) && same(mount->source, mount->target) &&
           !(mount->flags & (MOUNT_GUARD | MOUNT_OURS));
}

/* It shows nothing that the host's folder does not have: a way to another entry, or a link. */
static bool can_be_covered(const Mount *mount)
{
    return mount->flags & MOUNT_ABSENT || mount->kind == MOUNT_PIN ||
           (mount->kind == MOUNT_LINK && !is_detour(mount)) ||
           (mount->kind == MOUNT_HIDE && mount->origin != FROM_USER &&
            !(mount->flags & MOUNT_GUARD));
}

/* The outermost mounts that the sandbox has below the top. They stay as they are. */
static int list_kept(const Mounts *shown, const Mount *top, Mounts *kept, Error *err)
{
    vec_each (mount, shown) {
        if (!path_within(mount->target, top->target) || can_be_covered(mount) ||
            (kept->count && path_within(mount->target, kept->items[kept->count - 1].target)))
            continue;
        if (!is_in_place(mount))
            return fail_in_the_way(mount, err);
        if (!same(mount->target, top->target))
            vec_push(kept, (Mount){MOUNT_HIDE, MOUNT_KEPT | (mount->flags & MOUNT_IS_FOLDER),
                                   mount->target});
    }
    return kept->failed ? fail_memory(err) : 0;
}

/* Git's wrapper does not know of a new masked copy, and would commit it. A hidden file it cannot.
 */
static Mount adapt(const Plan *wider, const Mount *top, Mount mount)
{
    if (mount.kind == MOUNT_FILE && !(mount.flags & MOUNT_HELD) && top->kind == MOUNT_WRITE &&
        wider->checkouts.count > 0)
        mount = (Mount){MOUNT_HIDE, mount.flags, mount.target, .reason = mount.reason};
    mount.flags &= ~(unsigned)(MOUNT_KEPT | MOUNT_PLACEHOLDER);
    return mount;
}

static int choose_entries(const Plan *wider, const Mount *top, const Mounts *kept, Mounts *out,
                          Error *err)
{
    const char *closed = NULL; /* the latest hidden folder, whose carve-outs are left out */
    vec_each (mount, &wider->mounts) {
        if (!path_within(mount->target, top->target) || mount->kind == MOUNT_LINK ||
            mount->flags & MOUNT_CACHE || mounts_holder_of_path(kept, mount->target) ||
            (closed && path_within(mount->target, closed)))
            continue;
        if (!mount_shows_host(mount) && mount->kind != MOUNT_HIDE && mount->kind != MOUNT_FILE &&
            mount->kind != MOUNT_PIN)
            return fail_in_the_way(mount, err);
        closed = mount->kind == MOUNT_HIDE ? mount->target : closed;
        vec_push(out, adapt(wider, top, *mount));
    }
    vec_each (mount, kept)
        vec_push(out, *mount);
    mounts_sort(out);
    return out->failed ? fail_memory(err) : 0;
}

static bool landlock_lets_write(const Sandbox *sandbox, const char *place)
{
    vec_each (mount, shown_by(sandbox))
        if (mount_is_writable(mount) && path_within(place, mount->target))
            return true;
    return !sandbox->launched.enforcement.landlock_files;
}

/* Moves the entries below WRITABLE_PLACE, and gives the link that takes the top's place. */
static int make_detour(const Sandbox *sandbox, Plan *plan, Mount *link, Error *err)
{
    const char *asked = plan->mounts.items[0].target;
    const Mount *holder = mounts_holder_of_path(shown_by(sandbox), asked);
    const Mount *shm = mounts_holder_of_path(shown_by(sandbox), WRITABLE_PLACE);
    bool is_taken = holder && holder->kind != MOUNT_HIDE;
    vec_each (mount, shown_by(sandbox))
        is_taken |= path_within(mount->target, asked) && !(mount->flags & MOUNT_ABSENT);
    if (is_taken || !shm || shm->kind != MOUNT_TMPFS)
        return fail(err, "unenforceable",
                    "%s is in view already, and Landlock cannot make it writable there", asked);
    const char *place = arena_printf(&plan->arena, DETOUR "%zu", sandbox->widening->paths.count);
    *link = (Mount){MOUNT_LINK, .target = asked, .source = place};
    vec_each (mount, &plan->mounts)
        mount->target = path_move(&plan->arena, mount->target, asked, place);
    return plan->arena.failed ? fail_memory(err) : 0;
}

static const Mount *find_top(const Plan *wider, const char *path, Error *err)
{
    vec_each (mount, &wider->mounts)
        if (mount_shows_host(mount) && same(mount->source, path) && same(mount->target, path) &&
            !(mount->flags & (MOUNT_GUARD | MOUNT_IS_SOCKET)) && !same(path, "/"))
            return mount;
    fail(err, "unenforceable", "%s is no plain file or folder that can be added by itself", path);
    return NULL;
}

/* Leaves in the Plan only what concerns the path. `link` gets a target if one is needed. */
static int cut_down(const Sandbox *sandbox, Plan *plan, const char *path, Mount *link, Error *err)
{
    const Mount *top = find_top(plan, path, err);
    AUTO_VEC Mounts kept = {0};
    AUTO_VEC Mounts entries = {0};
    if (!top || list_kept(shown_by(sandbox), top, &kept, err) < 0 ||
        choose_entries(plan, top, &kept, &entries, err) < 0)
        return -1;
    bool needs_detour = top->kind == MOUNT_WRITE && !landlock_lets_write(sandbox, path);
    Mounts all = plan->mounts;
    plan->mounts = entries;
    entries = all;

    size_t count = 0;
    vec_each (checkout, &plan->checkouts)
        if (path_within(checkout->gitdir, path) && !mounts_holder_of_path(&kept, checkout->gitdir))
            plan->checkouts.items[count++] = *checkout;
    plan->checkouts.count = count;
    return needs_detour ? make_detour(sandbox, plan, link, err) : 0;
}

/* What the sandbox will show, once these entries are mounted. */
static int list_shown(const Sandbox *sandbox, const Mounts *added, const Mount *link, Mounts *out,
                      Error *err)
{
    vec_each (mount, shown_by(sandbox)) {
        const Mount *holder = mounts_holder_of_path(added, mount->target);
        if (!holder || holder->flags & MOUNT_KEPT)
            vec_push(out, *mount);
    }
    vec_each (mount, added)
        if (!(mount->flags & MOUNT_KEPT))
            vec_push(out, *mount);
    if (link->target)
        vec_push(out, *link);
    mounts_sort(out);
    return out->failed ? fail_memory(err) : 0;
}

/* The monitor of an added path */

static int begin_call(const AddedPath *added, Error *err)
{
    AUTO_CLOSE int call = door_enter(monitor_door(added->monitor));
    if (call < 0)
        return fail_errno(err, "reach the monitor");
    return monitor_begin_call(call, true, err) < 0 ? -1 : take_fd(&call);
}

static void settle_call(AddedPath *added, Result *into)
{
    AUTO_RESULT Result *own = into ? NULL : result_new();
    Result *result = into ?: own;
    if (!result)
        return;
    size_t first = json_array_size(result->warnings);
    monitor_settle_call(added->call, (Settlement){.blocks_written = 1, .takes_report = true},
                        result);
    close_fd(&added->call);
    for (size_t at = first; at < json_array_size(result->warnings); at++)
        sandbox_log(added->sandbox, json_pack("{ss sO}", "event", "warning", "text",
                                              json_array_get(result->warnings, at)));
}

/*
 * A workspace's calls are settled by the clock here. The next begins first, so that the monitor
 * never takes a change for the host's because no call was open. Without it the sandbox must end.
 */
static void *watch_monitor(void *context)
{
    AddedPath *added = context;
    int interval_ms = added->sandbox->is_single ? -1 : SETTLE_INTERVAL_MS;
    for (;;) {
        unsigned woken = wait_readable(monitor_end_fd(added->monitor), added->stop.fd, interval_ms);
        if (woken & WAIT_CANCELLED)
            return NULL;
        Error ignored;
        int next = woken ? -1 : begin_call(added, &ignored);
        if (next < 0) {
            sandbox_stop(added->sandbox);
            return NULL;
        }
        settle_call(added, NULL);
        added->call = next;
    }
}

/* Before the mount, so that the history is remembered before a command can touch it. */
static int start_monitor(AddedPath *added, Error *err)
{
    const Launched *launched = &added->sandbox->launched;
    if (monitor_start_for_grant(&added->monitor, added->plan, launched, err) < 0)
        return -1;
    if (!added->monitor)
        return 0;
    if (wakeup_open(&added->stop) < 0)
        return fail_errno(err, "make a pipe");
    return (added->call = begin_call(added, err)) < 0 ? -1 : 0;
}

static int watch_walls(AddedPath *added, Error *err)
{
    if (!added->monitor)
        return 0;
    Launched without_stock = added->sandbox->launched;
    without_stock.for_repairs[REPAIR_STOCK] = -1;
    if (monitor_show_walls(added->monitor, &without_stock, err) < 0)
        return -1;
    added->has_thread = thread_start(&added->thread, watch_monitor, added) == 0;
    return added->has_thread ? 0 : fail_errno(err, "start a thread to watch the monitor");
}

static void end_monitor(AddedPath *added, Result *result)
{
    if (added->has_thread) {
        wakeup_send(&added->stop);
        pthread_join(added->thread, NULL);
        added->has_thread = false;
    }
    if (result && added->call >= 0)
        settle_call(added, result);
    close_fd(&added->call);
    monitor_stop(TAKE(added->monitor));
}

static void added_path_free(AddedPath *added)
{
    close_fd(&added->call);
    wakeup_close(&added->stop);
    plan_free(added->plan);
    free(added);
}

/* Adding */

static int mount_entries(const AddedPath *added, const Mount *link, Error *err)
{
    Setup setup = SETUP_EMPTY;
    vec_each (mount, &added->plan->mounts)
        vec_push(&setup.mounts, *mount);
    if (link->target)
        vec_push(&setup.mounts, *link);
    int outcome =
        setup.mounts.failed ? fail_memory(err) : run_stage(added->sandbox, "grant", &setup, err);
    vec_free(&setup.mounts);
    return outcome;
}

/* A failure other than the stage's own word may have left the path shown, and unwatched. */
static int show_and_watch(AddedPath *added, const Mount *link, Error *err)
{
    int mounted = mount_entries(added, link, err);
    if (mounted == 0 && watch_walls(added, err) == 0)
        return 0;
    if (mounted < 0 && !same(err->code, GRANT_HALF_DONE) && !same(err->code, "sandbox_ended") &&
        !same(err->code, "timeout"))
        return -1;
    sandbox_stop(added->sandbox);
    error_set_code(err, "sandbox_ended");
    return with_context(err, "the sandbox was ended");
}

int sandbox_add_path(Sandbox *sandbox, Plan *wider, const char *path, Error *err)
{
    CLEANUP(plan_release) Plan *plan = wider;
    Widening *widening = begin_widening(sandbox, "a path", err);
    if (!widening)
        return -1;
    if (widening->paths.count == MAX_ADDED_PATHS)
        return fail(err, "unenforceable", "at most %d paths can be added to a sandbox that runs",
                    MAX_ADDED_PATHS);
    Mount link = {0};
    AUTO_VEC Mounts shown = {0};
    if (cut_down(sandbox, plan, path, &link, err) < 0 ||
        list_shown(sandbox, &plan->mounts, &link, &shown, err) < 0)
        return -1;
    AddedPath *added = malloc(sizeof *added);
    if (!added || !vec_push(&widening->paths, added)) {
        free(added);
        return fail_memory(err);
    }
    *added = (AddedPath){sandbox, TAKE(plan), .call = -1, .stop = {-1, -1}};
    if (start_monitor(added, err) < 0 || show_and_watch(added, &link, err) < 0) {
        end_monitor(added, NULL);
        added_path_free(added);
        widening->paths.count--;
        return -1;
    }
    Mounts before = widening->shown;
    widening->shown = shown;
    shown = before;
    return 0;
}

/* Any rule brings a relay about, and this name never exists (RFC 6761). */
static Plan *plan_for_relay(Error *err)
{
    CLEANUP(policy_release) Policy *policy = policy_new();
    if ((policy ? policy_add(policy, OPT_DENY_HOST, "invalid", NULL, NULL, err)
                : fail_memory(err)) < 0)
        return NULL;
    return plan_compile(policy, &(PlanContext){.without_workdir = true}, err);
}

static int start_relay(Sandbox *sandbox, Relay **relay, Error *err)
{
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

void sandbox_settle_paths(Sandbox *sandbox, Result *result)
{
    if (!sandbox->widening)
        return;
    wait_readable(sandbox_end_fd(sandbox), -1, END_PATIENCE_MS);
    vec_each (added, &sandbox->widening->paths)
        end_monitor(*added, result);
}

void widening_free(Widening *widening)
{
    if (!widening)
        return;
    vec_each (added, &widening->paths)
        added_path_free(*added);
    vec_free(&widening->paths);
    vec_free(&widening->shown);
    plan_free(widening->network);
    free(widening);
}
