/*
 * The host's handle on a resident init. Many threads may use one at once.
 *
 * The process that opened a sandbox owns it, and it ends when that process closes it or dies.
 * Other processes attach with a Ticket, and then talk to the init directly.
 */
#pragma once

#include "policy/plan.h"

typedef struct hutch_sandbox Sandbox;

/* All that a process needs to start commands. */
typedef struct {
    int door;        /* the init's */
    int relay;       /* the network relay's door, or -1 */
    int monitor;     /* the monitor's door, or -1 */
    json_t *profile; /* environment, folder, limits, and what the Result says of the sandbox */
} Ticket;

#define TICKET_NONE ((Ticket){.door = -1, .relay = -1, .monitor = -1})
/* A key of the profile. Sent to another process, the doors go in the order: init, monitor, relay.
 */
#define TICKET_HAS_MONITOR "monitored"

typedef struct {
    bool single;            /* for one command: whatever it leaves running ends with it */
    uint64_t stop_after_us; /* ends by itself once unused for this long; 0 for never */
} Lifetime;

/* Takes the Plan, also when it fails. */
Sandbox *sandbox_open(Plan *plan, Lifetime lifetime, Error *err);
/*
 * The same in two steps, between which the Plan is compiled while the sandbox is already starting.
 * The second takes the Plan, also when it fails; the Sandbox must be closed in any case.
 */
Sandbox *sandbox_prepare(const Policy *policy, Lifetime lifetime, Error *err);
int sandbox_complete(Sandbox *sandbox, Plan *plan, Error *err);
/* The owner's close returns once every process inside is gone. */
void sandbox_close(Sandbox *sandbox);

static inline void sandbox_release(Sandbox **sandbox)
{
    sandbox_close(*sandbox);
}

#define AUTO_SANDBOX CLEANUP(sandbox_release)

/* For the owner. */

const Plan *sandbox_plan(const Sandbox *sandbox);
/* It stays the Sandbox's. */
const Ticket *sandbox_ticket(const Sandbox *sandbox);
/* NULL if it has none. */
struct Relay *sandbox_relay(const Sandbox *sandbox);
/* Becomes readable when the init has ended. */
int sandbox_end_fd(const Sandbox *sandbox);
/* Ends everything inside now, so that other threads' calls return. Close it afterwards. */
void sandbox_stop(Sandbox *sandbox);
/* Becomes readable when the monitor has ended; the sandbox must be stopped then. May be -1. */
int sandbox_monitor_end_fd(const Sandbox *sandbox);

/* For other processes. */

/* How to reach the owner. The calls are never made by two threads at once. */
typedef struct {
    /* Hands over a new Ticket: before the first command, and whenever the init has ended. */
    int (*connect)(void *state, Ticket *ticket, Error *err);
    void (*close)(void *state);
} Holder;

/* Connects nothing yet. NULL if memory runs out. */
Sandbox *sandbox_attach(const Holder *holder, void *state);
/* NULL unless it was attached with this Holder. */
void *sandbox_holder_state(const Sandbox *sandbox, const Holder *holder);

/* For both. */

/* Connects if need be, and keeps the sandbox in use until the descriptor is closed. */
int sandbox_hold(Sandbox *sandbox, Error *err);
