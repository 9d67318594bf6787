/* The inside half of the network rules. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/*
 * Runs in the new network namespace, with its loopback up and with every capability over it,
 * before any command. `setup` and `link` come from relay_start; the caller closes `link`.
 */
int network_prepare(const Buf *setup, int link, Error *err);
