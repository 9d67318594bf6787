/* The inside of a Sandbox, which sandbox.c and init_link.c share. */
#pragma once

#include "backend/cgroup/cgroup.h"
#include "backend/ladder.h"
#include "net/net.h"
#include "os/thread.h"
#include "sandbox/event_log.h"
#include "sandbox/image_layers.h"
#include "sandbox/monitor.h"
#include "sandbox/sandbox.h"

struct hutch_sandbox {
    ForkSafeLock lock;
    Ticket ticket;
    unsigned generation; /* counts the tickets */

    /* The owner's */
    Plan *plan;
    LayerLocks layer_locks;
    Ladder ladder;
    Launched launched;
    Relay *relay;
    MonitorLink *monitor;
    Cgroup *cgroup;
    EventLog log;
    struct Widening *widening; /* NULL until something is added; see widen/widen.h */
    pid_t owner;
    bool is_single;

    /* An attached one's */
    const Holder *holder;
    void *state;
    const char *user; /* see sandbox_act_as */
};

/* Neither owned nor attached yet. NULL if memory runs out. */
Sandbox *sandbox_new(void);
/* It adds the relay's events to the log. */
RelayListener sandbox_relay_listener(Sandbox *sandbox);
