/* Listing what a command has left in the private folders that stand where the user's own are. */
#pragma once

#include "wire/protocol.h"

/* Before a command starts, so that what a workspace's home has from earlier is passed over. */
void strays_begin(const Setup *setup);
/* Fills in the Outcome's `strays`. sandbox/strays.h says what becomes of them. */
void strays_list(const Setup *setup, Outcome *outcome);
