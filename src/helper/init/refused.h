/*
 * What commands have tried to reach on the sandbox's loopback, and found closed.
 *
 * The kernel answers a DNS question that nobody takes with an ICMP error, which quotes it, and a
 * connection to a closed port with a reset. Two raw sockets get copies of those answers. So no port
 * is taken, no call is held up, and a command meets the same errors as without them.
 */
#pragma once

#include "wire/protocol.h"

enum {
    REFUSED_SOCKETS = 2
};

/*
 * Linux only: in the new network namespace, with CAP_NET_RAW. Returns one of the sockets, which
 * stays open; or -1, and then nothing is noted.
 */
int refused_begin(void);

/* A descriptor to poll; -1 during a pause. */
int refused_fd(int index);
/* When the pause ends; 0 if there is none. */
uint64_t refused_pause_end(void);
/* Call it when one is readable. It starts a pause. */
void refused_read(void);

/* Fills in `attempts` and, after a failure, `full`. */
void refused_list(const Setup *setup, Outcome *outcome);
