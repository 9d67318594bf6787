/* What the network options put into the view. */
#pragma once

#include "policy/view.h"

int inside_add_sockets(View *view, Error *err);
/* For --net host. */
void inside_add_host_settings(View *view);
/* For a sandbox with a relay. */
void inside_add_relay_settings(View *view);
