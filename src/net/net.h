/* What a sandbox needs of the network relay, which runs outside the walls. */
#pragma once

#include "policy/network/network.h"

typedef struct Relay Relay;

/*
 * Before the Plan is compiled. If the policy needs TLS ended, it starts the relay's process, which
 * makes its authority meanwhile. Otherwise, or if that fails, it returns NULL.
 */
Relay *relay_begin(const Policy *policy);
/*
 * For a Plan that has network rules. `*begun` is made if it is NULL, and is the caller's to stop
 * even after a failure. `setup` and `link` (a new descriptor) go to the init, for network_prepare.
 *
 * It also puts into the Plan what only an open sandbox has: the placeholders of secrets, and the
 * content of the files of trust, which lasts as long as the Relay. `has_mounts` is the backend's.
 */
int relay_prepare(Relay **begun, Plan *plan, bool has_mounts, Buf *setup, int *link, Error *err);

/* Gets the events of the log that only the relay knows, and takes them. Any thread may call it. */
typedef struct {
    void (*hear)(void *context, json_t *event);
    void *context;
} RelayListener;

/* Starts its process, and does not wait for it. One that dies is replaced. */
int relay_start(Relay *relay, RelayListener listener, Error *err);
/* Once the init is told to end, this lets the relay begin to end. It does not wait. Takes NULL. */
void relay_wind_down(Relay *relay);
/*
 * For when the init has ended. Returns once the relay has passed on what was last sent, and is
 * gone. It also ends when its owner dies. Takes NULL.
 */
void relay_stop(Relay *relay);

/* A door (see wire/frame.h) that stays the Relay's, and that other processes may be given. */
int relay_door(const Relay *relay);
/*
 * Appends {"kind", "target", "fix"} for what was refused since that now_us(). Returns true if the
 * relay knows of something allowed: after relay_set_rules, the Plan may not.
 */
bool relay_denied_since(int door, uint64_t since_us, json_t *denied);
/* Replaces the rules for hosts and requests, and ends the connections that they refuse. */
int relay_set_rules(Relay *relay, const Policy *policy, Error *err);
/* Adds a --publish to a relay that runs. */
int relay_publish(Relay *relay, PublishedPort entry, Error *err);
