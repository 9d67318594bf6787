/*
 * For a command with a `fair_timeout_us`, which is a job among many. Its neighbours cannot make it
 * run out of time, and its threads together get about the share of the processor that one would.
 */
#pragma once

#include "helper/init/call.h"

/* Before the command starts. */
void fair_share_begin(Call *call);
/* Call it at `fair.look_us`, which it sets anew. Says whether the command's time is up. */
bool fair_share_look(Call *call, const Service *service);
