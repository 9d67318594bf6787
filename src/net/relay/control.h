/* The relay's end of net/messages.h. */
#pragma once

#include "net/relay/hub.h"

/* Reads the settings and the first rules, and starts to answer at the door. */
int control_start(Hub *hub);
