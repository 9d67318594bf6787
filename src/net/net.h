/* What a sandbox needs of the network relay, which runs outside the walls. */
#pragma once

#include "policy/plan.h"

typedef struct Relay Relay;

/*
 * For a Plan that has network rules. `setup` and `link` (a new descriptor) go to the init, for
 * network_prepare. With secrets or rules for requests, it also puts into the Plan what only an open
 * sandbox has: the placeholders, and the certificate of its authority.
 */
Relay *relay_prepare(Plan *plan, Buf *setup, int *link, Error *err);
/* Starts its process, and does not wait for it. One that dies is replaced. */
int relay_start(Relay *relay, Error *err);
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
