/* The process between a sandbox with network rules and the host's network. */
#pragma once

#include "net/relay/hub.h"

/* `inspector` is NULL for a relay that never reads past the opening of a stream. */
int relay_main(const Inspector *inspector);
