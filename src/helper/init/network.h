/* The inside half of the network rules. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "wire/network.h"

/*
 * Runs in the new network namespace, with its loopback up and with every capability over it,
 * before any command. `setup` and `link` come from relay_prepare; the caller closes `link`.
 */
int network_prepare(const Buf *setup, int link, Error *err);

/*
 * In place of that, for a backend that has no such capability: only the proxy is opened. With
 * `own_loopback` it is on PROXY_PORT, beside the forwarded ports; otherwise on a free port of the
 * host's loopback. Returns its port.
 */
int network_open_proxy(const Buf *setup, int link, bool own_loopback, Error *err);
/* Gives the relay a socket. Takes it, or the -1 of a failure to make it. -1 with errno set. */
int network_hand_over(int link, SocketRole role, int socket);
