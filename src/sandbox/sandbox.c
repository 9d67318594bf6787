/* The owner's side: launching a sandbox and ending it. */
#include "sandbox/sandbox.h"

#include "policy/network/network.h"
#include "sandbox/init_link.h"
#include "sandbox/state.h"

Sandbox *sandbox_new(void)
{
    Sandbox *sandbox = malloc(sizeof *sandbox);
    if (sandbox)
        *sandbox = (Sandbox){.ticket = TICKET_NONE};
    return sandbox;
}

static void begin(Sandbox *sandbox, const Setup *traits)
{
    backend_begin(ladder_backend(&sandbox->ladder), traits, &sandbox->launched);
}

Sandbox *sandbox_prepare(const Policy *policy, Lifetime lifetime, Error *err)
{
    AUTO_SANDBOX Sandbox *sandbox = sandbox_new();
    if (!sandbox) {
        fail_memory(err);
        return NULL;
    }
    sandbox->owner = getpid();
    sandbox->is_single = lifetime.single;
    if (ladder_begin(&sandbox->ladder, policy, err) < 0 ||
        cgroup_for_sandbox(&sandbox->cgroup, err) < 0)
        return NULL;
    Setup setup = SETUP_EMPTY;
    setup.traits.single = lifetime.single;
    setup.traits.stop_after_us = lifetime.stop_after_us;
    setup.traits.host_network = network_is_host(policy);
    setup.traits.allow_nesting = policy_flag(policy, OPT_ALLOW_NESTING);
    setup.traits.without_walls = sandbox->ladder.isolation == ISOLATION_OFF;
    begin(sandbox, &setup);
    return TAKE(sandbox);
}

static int issue_ticket(Sandbox *sandbox, Error *err)
{
    json_decref(sandbox->ticket.profile);
    sandbox->ticket = (Ticket){.door = sandbox->launched.door,
                               .relay = sandbox->relay ? relay_door(sandbox->relay) : -1,
                               .monitor = monitor_door(sandbox->monitor),
                               .profile = profile_describe(sandbox->plan, &sandbox->launched,
                                                           cgroup_path(sandbox->cgroup))};
    if (sandbox->monitor)
        json_object_set_new(sandbox->ticket.profile, TICKET_HAS_MONITOR, json_true());
    return sandbox->ticket.profile ? 0 : fail_memory(err);
}

static int attempt(Sandbox *sandbox, const Meanwhile *meanwhile, Error *err)
{
    Plan *plan = sandbox->plan;
    Setup *setup = &sandbox->launched.setup;
    if (backend_admit(&sandbox->launched, plan, err) < 0)
        return -1;
    if (plan->network) {
        sandbox->relay = relay_prepare(plan, &setup->network, &setup->network_link, err);
        if (!sandbox->relay)
            return -1;
    }
    /* The monitor and the relay start while the view is being mounted. */
    if (backend_launch(&sandbox->launched, plan, err) < 0 ||
        monitor_start(&sandbox->monitor, plan, &sandbox->launched, err) < 0 ||
        (sandbox->relay && relay_start(sandbox->relay, err) < 0))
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
    if (sandbox->monitor)
        backend_stop(&sandbox->launched);
    monitor_stop(TAKE(sandbox->monitor));
    if (sandbox->launched.backend)
        backend_close(&sandbox->launched);
    relay_stop(TAKE(sandbox->relay));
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

int sandbox_complete_with(Sandbox *sandbox, Plan *plan, const Meanwhile *meanwhile, Error *err)
{
    sandbox->plan = plan;
    if (launch(sandbox, meanwhile, err) < 0)
        return -1;
    /* bubblewrap holds all the same walls, so stepping down to it needs no word. */
    const char *fallback = ladder_explain(&sandbox->ladder, &plan->arena);
    if (fallback && sandbox->launched.backend->is_in_place)
        vec_push(&plan->warnings, fallback);
    return issue_ticket(sandbox, err);
}

int sandbox_complete(Sandbox *sandbox, Plan *plan, Error *err)
{
    return sandbox_complete_with(sandbox, plan, NULL, err);
}

Sandbox *sandbox_open(Plan *plan, Lifetime lifetime, Error *err)
{
    AUTO_SANDBOX Sandbox *sandbox = sandbox_prepare(plan->policy, lifetime, err);
    if (!sandbox)
        plan_free(plan);
    return !sandbox || sandbox_complete(sandbox, plan, err) < 0 ? NULL : TAKE(sandbox);
}

void ticket_drop(Ticket *ticket)
{
    close_fd(&ticket->door);
    close_fd(&ticket->relay);
    close_fd(&ticket->monitor);
    json_decref(TAKE(ticket->profile));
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
    cgroup_close(sandbox->cgroup);
    json_decref(sandbox->ticket.profile);
    plan_free(sandbox->plan);
    free(sandbox);
}

const Plan *sandbox_plan(const Sandbox *sandbox)
{
    return sandbox->plan;
}

const Enforcement *sandbox_enforcement(const Sandbox *sandbox)
{
    return &sandbox->launched.enforcement;
}

const Ticket *sandbox_ticket(const Sandbox *sandbox)
{
    return &sandbox->ticket;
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
