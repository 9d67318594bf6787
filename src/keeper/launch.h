/* Opening one of a workspace's sandboxes. */
#pragma once

#include "keeper/server.h"

typedef enum {
    FOR_CALLS,
    FOR_SETUP,
    FOR_SETUP_WITH_HOSTS,
    /* With the hosts too, and with nothing in view that a call could have written but packages/. */
    FOR_SEALED_SETUP,
} Purpose;

Sandbox *launch_sandbox(const KeeperSite *site, Purpose purpose, Error *err);
