/*
 * The host's handle on a resident init. Many threads may use one at once.
 *
 * The process that opened a sandbox owns it, and it ends when that process closes it or dies.
 * Other processes attach with a Ticket, and then talk to the init directly.
 */
#pragma once

#include "base/json.h"
#include "policy/plan.h"
#include "wire/frame.h"

typedef struct hutch_sandbox Sandbox;

/* All that a process needs to start commands. */
typedef struct {
    int door;        /* the init's */
    int relay;       /* the network relay's door, or -1 */
    int monitor;     /* the monitor's door, or -1 */
    Buf settings;    /* environment, folder and limits, packed; see profile.h */
    json_t *profile; /* what a Result says of the sandbox: "report" and "warnings" */
} Ticket;

#define TICKET_NONE ((Ticket){.door = -1, .relay = -1, .monitor = -1})

/* One frame of that type, with the doors. -1 with errno set. */
int ticket_send(int socket, uint32_t type, const Ticket *ticket);
int ticket_read(Frame *frame, Ticket *ticket, Error *err);
void ticket_drop(Ticket *ticket);

typedef struct {
    bool single;            /* for one command: whatever it leaves running ends with it */
    uint64_t stop_after_us; /* ends by itself once unused for this long; 0 for never */
} Lifetime;

typedef struct {
    const Policy *policy;
    PlanContext context;
    Lifetime lifetime;
    /* Its command makes sandboxes, so the walls are native and allow nesting. The view is the same.
     */
    bool is_launcher;
    const char *log; /* the file for `hutch log`, or NULL; see event_log.h */

    /* Gives the overlays their layers, the one thing that compiling leaves open. May be NULL. */
    int (*add_layers)(void *state, Plan *plan, Error *err);
    void *state;
} SandboxConfig;

/* Compiles the Plan while the init starts, and returns once the walls stand. */
Sandbox *sandbox_open(const SandboxConfig *config, Error *err);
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
const char *sandbox_backend(const Sandbox *sandbox);
/* Whether it can hide a folder within one that it shows. */
bool sandbox_can_hide(const Sandbox *sandbox);
/* For one that was opened without a log. Commands that have started are not told of it. */
int sandbox_open_log(Sandbox *sandbox, const char *path, Error *err);
/* Takes the event. */
void sandbox_log(Sandbox *sandbox, json_t *event);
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
/* In an image, whom commands and file operations run as, unless they name another. Borrowed. */
void sandbox_act_as(Sandbox *sandbox, const char *user);
/* NULL unless it was attached with this Holder. */
void *sandbox_holder_state(const Sandbox *sandbox, const Holder *holder);

/* For both. */

/* Connects if need be, and keeps the sandbox in use until the descriptor is closed. */
int sandbox_hold(Sandbox *sandbox, Error *err);
