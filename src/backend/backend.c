#include "backend/backend.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "backend/diagnose.h"
#include "backend/in_place.h"
#include "backend/stage.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/spawn.h"
#include "policy/network/network.h"
#include "policy/toolchain/caches.h"

void coverage_give_up(Coverage *coverage, unsigned walls, const char *why)
{
    coverage->unenforced |= walls & coverage->enforced;
    coverage->enforced &= ~walls;
    if (why)
        vec_push(&coverage->warnings, why);
}

static OwnInit offered;

void backend_offer_init(OwnInit init)
{
    offered = init;
}

void backend_withdraw_init(void)
{
    if (!offered.pid)
        return;
    process_kill(offered.watch);
    close(offered.lifeline);
    close(offered.watch);
    process_reap(offered.pid);
    offered.pid = 0;
}

static int start_helper(Launched *launched, const Plan *plan, Error *err)
{
    const Backend *backend = launched->backend;
    /* Repairs need hutch-init too, and it is better missed now than in the middle of a command. */
    if (offered.pid && backend->starts_early && program_path(PROGRAM_INIT, err)) {
        launched->init = offered.pid;
        launched->watch = offered.watch;
        launched->lifeline = offered.lifeline;
        offered.pid = 0;
        return 0;
    }
    backend_withdraw_init();
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    launched->lifeline = ends[0];
    AUTO_CLOSE int their_lifeline = ends[1];
    launched->helper = backend->spawn ? backend->spawn(plan, launched, their_lifeline, err)
                                      : stage_spawn(backend->name, their_lifeline, err);
    return launched->helper < 0 ? -1 : 0;
}

static int await_init(Launched *launched, Error *err);

/* newuidmap and newgidmap run while the Plan is compiled. Real root's init maps its ids itself. */
static int begin_mapping(Launched *launched, Error *err)
{
    Subids ids = launched->setup.traits.subids;
    if (!ids.uid || !launched->backend->has_overlays || root_kind() == ROOT_OF_MACHINE)
        return 0;
    if (launched->helper > 0 && await_init(launched, err) < 0)
        return -1;
    subids_map_begin(&launched->mapping, launched->init, ids, true);
    return 0;
}

static int start(Launched *launched, const Plan *plan, Error *err)
{
    int ends[2];
    if (door_make(ends) < 0)
        return fail_errno(err, "make a socket pair");
    launched->door = ends[0];
    AUTO_CLOSE int door = ends[1];
    /* A fork of the owner keeps the lifeline open, so the init watches the owner itself too. */
    AUTO_CLOSE int owner = process_watch_token(getpid());
    if (owner < 0)
        return fail_errno(err, "open a descriptor for this process");
    if (start_helper(launched, plan, err) < 0)
        return -1;
    Setup first = {.traits = launched->setup.traits, .door = door, .owner = owner};
    if (stage_send(launched->lifeline, setup_send, &first, err) < 0)
        return -1;
    return begin_mapping(launched, err);
}

static void reset(Launched *launched, const Backend *backend, const Setup *traits)
{
    Setup setup = SETUP_EMPTY;
    setup.traits = traits->traits;
    *launched = (Launched){.backend = backend,
                           .setup = setup,
                           .watch = -1,
                           .lifeline = -1,
                           .door = -1,
                           .for_repairs = {-1, -1, -1},
                           .complaints = -1};
}

void backend_begin(const Backend *backend, const Setup *traits, Launched *launched)
{
    /* If the early start fails, the late one will say why. */
    Error later;
    reset(launched, backend, traits);
    if (backend->starts_early && start(launched, NULL, &later) < 0)
        backend_close(launched);
}

int backend_await_ids(Launched *launched, Error *err)
{
    return subids_map_finish(&launched->mapping, err);
}

int backend_admit(const Launched *launched, const Plan *plan, Error *err)
{
    const Backend *backend = launched->backend;
    if (plan->image && !backend->has_overlays) {
        fail(err, "unenforceable", "the %s backend cannot hold an image", backend->name);
        return with_fix(err, "images need Linux and the native backend; see `hutch doctor`");
    }
    if (backend->needs_proxy && plan->network &&
        network_admit_proxy(plan, !backend->is_in_place, err) < 0)
        return -1;
    return backend->admit ? backend->admit(plan, err) : 0;
}

static int take_init(Launched *launched, Frame *frame)
{
    if (frame->head.type != MESSAGE_INIT)
        return -1;
    launched->watch = process_watch_claim(frame_take_fd(frame, 0));
    return message_read(frame, &launched->init, sizeof launched->init);
}

/* A bubblewrap that fails just after its fork leaves a child that waits for it, with the lifeline.
 */
static void end_orphans_of_helper(const Launched *launched)
{
    enum {
        PATIENCE_MS = 10 * 1000
    };
    AUTO_CLOSE int helper = process_watch(launched->helper);
    struct pollfd ends[] = {{launched->lifeline, POLLIN}, {helper, POLLIN}};
    if (poll(ends, COUNT(ends), PATIENCE_MS) > 0 && !ends[0].revents)
        kill(-launched->helper, SIGKILL);
}

static int await_init(Launched *launched, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (launched->backend->explain_silence)
        end_orphans_of_helper(launched);
    if (stage_receive(launched->lifeline, &frame, err) < 0) {
        if (same(err->code, "sandbox_ended") && launched->backend->explain_silence)
            launched->backend->explain_silence(launched, err);
        return -1;
    }
    return take_init(launched, &frame) < 0 ? failure_read(&frame, err) : 0;
}

static int await_ready(Launched *launched, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if ((launched->helper > 0 && !launched->init && await_init(launched, err) < 0) ||
        stage_receive(launched->lifeline, &frame, err) < 0)
        return -1;
    if (frame.head.type != MESSAGE_READY ||
        message_read(&frame, &launched->enforcement, sizeof launched->enforcement) < 0)
        return failure_read(&frame, err);
    for (size_t i = 0; i < COUNT(launched->for_repairs); i++)
        launched->for_repairs[i] = frame_take_fd(&frame, i);
    return 0;
}

static int send_plan(Launched *launched, Plan *plan, Error *err)
{
    Setup *setup = &launched->setup;
    if (!launched->backend->has_overlays)
        caches_drop_overlays(plan);
    setup->mounts = plan->mounts;
    if (launched->backend->is_in_place && in_place_begin(launched, plan, err) < 0)
        return -1;
    if ((launched->lifeline < 0 && start(launched, plan, err) < 0) ||
        backend_await_ids(launched, err) < 0)
        return -1;
    plan_pack(&setup->packed, setup);
    if (setup->packed.failed)
        return fail_memory(err);
    int result = stage_send(launched->lifeline, plan_send, setup, err);
    close_fd(&setup->network_link);
    return result;
}

static int give_up(const Launched *launched, Error *err)
{
    if (launched->helper > 0 && same(err->code, "timeout"))
        kill(-launched->helper, SIGKILL);
    diagnose(err);
    return -1;
}

int backend_launch(Launched *launched, Plan *plan, Error *err)
{
    return send_plan(launched, plan, err) < 0 ? give_up(launched, err) : 0;
}

int backend_await(Launched *launched, Plan *plan, Error *err)
{
    if (await_ready(launched, err) < 0)
        return give_up(launched, err);
    if (launched->in_place)
        in_place_commit(launched, plan);
    if (launched->enforcement.proxy_port)
        network_use_proxy(plan, launched->enforcement.proxy_port);
    /* It has done its part, and as a zombie it would count against --processes. */
    if (launched->helper > 0 && launched->init > 0 && launched->init != launched->helper) {
        process_reap(launched->helper);
        launched->helper = 0;
    }
    return plan->arena.failed || plan->env.failed ? fail_memory(err) : 0;
}

void backend_describe(const Launched *launched, const Plan *plan, Coverage *coverage)
{
    *coverage = (Coverage){.enforced = WALL(WALL_COUNT) - 1};
    if (plan->host_network)
        coverage->enforced &= ~WALL(WALL_NETWORK);
    launched->backend->describe(plan, launched, coverage);
}

void backend_stop(const Launched *launched)
{
    if (launched->lifeline >= 0)
        shutdown(launched->lifeline, SHUT_WR);
    /* A reaper must live to clear up. */
    if (launched->watch >= 0 && !launched->backend->is_in_place)
        process_kill(launched->watch);
}

/* Whoever lets go of a mount namespace last waits while it is taken apart. */
static void release_namespace(Launched *launched)
{
    bool must_wait = !launched->setup.traits.single;
    /* The layers of an overlay are in use until then. */
    vec_each (mount, &launched->setup.mounts)
        must_wait |= mount->kind == MOUNT_OVERLAY;
    if (must_wait)
        close_fd(&launched->for_repairs[REPAIR_NAMESPACE]);
    else
        close_in_background(take_fd(&launched->for_repairs[REPAIR_NAMESPACE]));
}

void backend_close(Launched *launched)
{
    Error ignored;
    best_effort(backend_await_ids(launched, &ignored));
    backend_stop(launched);
    close_fd(&launched->door);
    close_fd(&launched->for_repairs[REPAIR_ROOT]);
    close_fd(&launched->for_repairs[REPAIR_STOCK]);
    /* The native init is our child and in the helper's group, even if we never heard of it. */
    if (launched->helper > 0)
        process_reap_group(launched->helper);
    else if (launched->init > 0)
        process_reap(launched->init);
    release_namespace(launched);
    close_fd(&launched->lifeline);
    close_fd(&launched->watch);
    close_fd(&launched->complaints);
    in_place_free(launched->in_place);
    launched->setup.mounts = (Mounts){0};
    setup_free(&launched->setup);
    reset(launched, launched->backend, &launched->setup);
}
