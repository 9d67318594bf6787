/* The owner's side: launching a sandbox and ending it. */
#include "sandbox/sandbox.h"

#include <fcntl.h>

#include "base/tree.h"
#include "policy/image/image.h"
#include "policy/network/network.h"
#include "sandbox/init_link.h"
#include "sandbox/state.h"
#include "sandbox/widen/present_view.h"
#include "sandbox/widen/widen.h"

Sandbox *sandbox_new(void)
{
    Sandbox *sandbox = malloc(sizeof *sandbox);
    if (sandbox)
        *sandbox = (Sandbox){.ticket = TICKET_NONE, .log = EVENT_LOG_INIT};
    return sandbox;
}

static void begin(Sandbox *sandbox, const Setup *traits)
{
    backend_begin(ladder_backend(&sandbox->ladder), traits, &sandbox->launched);
}

static int choose_backends(Ladder *ladder, const SandboxConfig *config, Error *err)
{
    if (!config->is_launcher)
        return ladder_begin(ladder, config->policy, err);
    *ladder = (Ladder){.backends = {ladder_backends[0]}, .isolation = ISOLATION_REQUIRED};
    return 0;
}

/* Starts the init, which makes its namespaces while we compile. */
static int prepare(Sandbox *sandbox, const SandboxConfig *config, Error *err)
{
    sandbox->owner = getpid();
    sandbox->is_single = config->lifetime.single;
    if ((config->log && sandbox_open_log(sandbox, config->log, err) < 0) ||
        choose_backends(&sandbox->ladder, config, err) < 0 ||
        cgroup_for_sandbox(&sandbox->cgroup, err) < 0)
        return -1;
    Setup setup = SETUP_EMPTY;
    setup.traits.single = config->lifetime.single;
    setup.traits.stop_after_us = config->lifetime.stop_after_us;
    setup.traits.host_network = network_is_host(config->policy);
    setup.traits.is_launcher = config->is_launcher;
    setup.traits.allow_nesting =
        config->is_launcher || policy_flag(config->policy, OPT_ALLOW_NESTING);
    setup.traits.without_walls = sandbox->ladder.isolation == ISOLATION_OFF;
    if (policy_has(config->policy, OPT_IMAGE))
        setup.traits.image_ids = image_has_subids(config->policy, &setup.traits.subids)
                                     ? IMAGE_SUBORDINATE_IDS
                                     : IMAGE_SINGLE_ID;
    begin(sandbox, &setup);
    sandbox->relay = relay_begin(config->policy);
    return 0;
}

/* The state folder may be needed while the sandbox runs, and a Plan can hide it only if it exists.
 */
static int compile_plan(Sandbox *sandbox, const SandboxConfig *config, Error *err)
{
    PlanContext context = config->context;
    context.subids = sandbox->launched.setup.traits.subids;
    plan_free(sandbox->plan);
    Plan *plan = plan_compile(config->policy, &context, err);
    if (plan && strings_contain(&plan->watched, plan->state)) {
        best_effort(tree_make(AT_FDCWD, plan->state, 0700));
        plan_free(plan);
        plan = plan_compile(config->policy, &context, err);
    }
    return (sandbox->plan = plan) ? 0 : -1;
}

/* A host may list subordinate ids and still refuse them, as it does under no_new_privs. */
static int do_without_subids(Sandbox *sandbox, const SandboxConfig *config, Error *err)
{
    Setup traits = sandbox->launched.setup;
    traits.traits.image_ids = IMAGE_SINGLE_ID;
    traits.traits.subids = (Subids){0};
    backend_close(&sandbox->launched);
    begin(sandbox, &traits);
    if (compile_plan(sandbox, config, err) < 0)
        return -1;
    vec_push(&sandbox->plan->warnings, "newuidmap has refused your subordinate ids, so the image "
                                       "has a single one: changes of owner or user do nothing");
    return 0;
}

static int compile(Sandbox *sandbox, const SandboxConfig *config, Error *err)
{
    if (compile_plan(sandbox, config, err) < 0 ||
        (backend_await_ids(&sandbox->launched, err) < 0 &&
         do_without_subids(sandbox, config, err) < 0) ||
        image_layers_hold(&sandbox->layer_locks, sandbox->plan, err) < 0)
        return -1;
    return config->add_layers ? config->add_layers(config->state, sandbox->plan, err) : 0;
}

/* Without a report, which is known only once the walls stand. */
static int issue_ticket(Sandbox *sandbox, Error *err)
{
    Ticket *ticket = &sandbox->ticket;
    ticket->door = sandbox->launched.door;
    ticket->relay = sandbox->relay ? relay_door(sandbox->relay) : -1;
    ticket->monitor = monitor_door(sandbox->monitor);
    buf_free(&ticket->settings);
    profile_pack(&ticket->settings, sandbox->plan, cgroup_path(sandbox->cgroup), sandbox->log.path);
    return ticket->settings.failed ? fail_memory(err) : 0;
}

static int attempt(Sandbox *sandbox, const Meanwhile *meanwhile, Error *err)
{
    Plan *plan = sandbox->plan;
    Setup *setup = &sandbox->launched.setup;
    if (backend_admit(&sandbox->launched, plan, err) < 0)
        return -1;
    bool has_mounts = !sandbox->launched.backend->is_in_place;
    if (plan->network && relay_prepare(&sandbox->relay, plan, has_mounts, &setup->network,
                                       &setup->network_link, err) < 0)
        return -1;
    /* The monitor and the relay start while the view is being mounted. */
    if (backend_launch(&sandbox->launched, plan, err) < 0 ||
        monitor_start(&sandbox->monitor, plan, &sandbox->launched, err) < 0 ||
        (sandbox->relay && relay_start(sandbox->relay, sandbox_relay_listener(sandbox), err) < 0))
        return -1;
    if (meanwhile && sandbox->launched.backend->takes_early_command) {
        if (issue_ticket(sandbox, err) < 0)
            return -1;
        meanwhile->act(sandbox, meanwhile->context);
    }
    if (backend_await(&sandbox->launched, plan, err) < 0)
        return -1;
    return monitor_show_walls(sandbox->monitor, &sandbox->launched, err);
}

static void end_attempt(Sandbox *sandbox)
{
    /* The monitor's last look comes after the sandbox's end, and needs its mounts still in place.
     */
    if (sandbox->monitor || sandbox->widening) {
        backend_stop(&sandbox->launched);
        relay_wind_down(sandbox->relay);
    }
    monitor_stop(TAKE(sandbox->monitor));
    sandbox_settle_paths(sandbox, NULL);
    if (sandbox->launched.backend)
        backend_close(&sandbox->launched);
    relay_stop(TAKE(sandbox->relay));
    widening_free(TAKE(sandbox->widening));
}

static int launch(Sandbox *sandbox, const Meanwhile *meanwhile, Error *err)
{
    while (attempt(sandbox, sandbox->generation == 0 ? meanwhile : NULL, err) < 0) {
        end_attempt(sandbox);
        sandbox->generation++;
        Setup traits = sandbox->launched.setup;
        if (same(err->code, "idmap") && !traits.traits.without_idmap)
            traits.traits.without_idmap = true;
        else if (!ladder_descend(&sandbox->ladder, err))
            return -1;
        begin(sandbox, &traits);
    }
    return 0;
}

static int describe(Sandbox *sandbox, Error *err)
{
    /* bubblewrap holds all the same walls, so stepping down to it needs no word. */
    const char *fallback = ladder_explain(&sandbox->ladder, &sandbox->plan->arena);
    if (fallback && sandbox->launched.backend->is_in_place)
        vec_push(&sandbox->plan->warnings, fallback);
    sandbox->ticket.profile =
        profile_describe(sandbox->plan, &sandbox->launched, sandbox_has_cgroup(sandbox));
    return sandbox->ticket.profile ? issue_ticket(sandbox, err) : fail_memory(err);
}

Sandbox *sandbox_open_with(const SandboxConfig *config, const Meanwhile *meanwhile, Error *err)
{
    AUTO_SANDBOX Sandbox *sandbox = sandbox_new();
    if (!sandbox) {
        fail_memory(err);
        return NULL;
    }
    if (prepare(sandbox, config, err) < 0 || compile(sandbox, config, err) < 0 ||
        launch(sandbox, meanwhile, err) < 0 || describe(sandbox, err) < 0)
        return NULL;
    return TAKE(sandbox);
}

Sandbox *sandbox_open(const SandboxConfig *config, Error *err)
{
    return sandbox_open_with(config, NULL, err);
}

void sandbox_close(Sandbox *sandbox)
{
    if (!sandbox)
        return;
    if (sandbox->holder) {
        ticket_drop(&sandbox->ticket);
        sandbox->holder->close(sandbox->state);
    } else if (sandbox->owner == getpid()) {
        /* In a fork of the owner, the sandbox is still the parent's. */
        end_attempt(sandbox);
    }
    image_layers_release(&sandbox->layer_locks);
    cgroup_close(sandbox->cgroup);
    buf_free(&sandbox->ticket.settings);
    json_decref(sandbox->ticket.profile);
    plan_free(sandbox->plan);
    event_log_free(&sandbox->log);
    free(sandbox);
}

const Plan *sandbox_plan(const Sandbox *sandbox)
{
    return sandbox->plan;
}

bool sandbox_has_cgroup(const Sandbox *sandbox)
{
    return cgroup_path(sandbox->cgroup);
}

const Enforcement *sandbox_enforcement(const Sandbox *sandbox)
{
    return &sandbox->launched.enforcement;
}

const Ticket *sandbox_ticket(const Sandbox *sandbox)
{
    return &sandbox->ticket;
}

const char *sandbox_backend(const Sandbox *sandbox)
{
    return sandbox->launched.backend->name;
}

bool sandbox_can_hide(const Sandbox *sandbox)
{
    return !sandbox->launched.backend->is_in_place || sandbox->launched.backend->can_deny;
}

int sandbox_open_log(Sandbox *sandbox, const char *path, Error *err)
{
    present_view_remove(path);
    return event_log_open(&sandbox->log, path, err);
}

void sandbox_log(Sandbox *sandbox, json_t *event)
{
    event_log_add(&sandbox->log, event);
}

static void hear_relay(void *sandbox, json_t *event)
{
    sandbox_log(sandbox, event);
}

RelayListener sandbox_relay_listener(Sandbox *sandbox)
{
    return (RelayListener){hear_relay, sandbox};
}

Relay *sandbox_relay(const Sandbox *sandbox)
{
    return sandbox->relay;
}

int sandbox_end_fd(const Sandbox *sandbox)
{
    return sandbox->launched.watch;
}

void sandbox_stop(Sandbox *sandbox)
{
    backend_stop(&sandbox->launched);
}

int sandbox_monitor_end_fd(const Sandbox *sandbox)
{
    return monitor_end_fd(sandbox->monitor);
}
