/* Limits on a whole tree of processes, kept by looking at it often. */
#pragma once

#include "helper/init/call.h"

/* Before the command starts. Sets `sample_us` if its limits need watching. */
void watchdog_begin(Call *call, const Service *service);
/* Whether some limit holds only while the watchdog looks. Otherwise it looks just to report. */
bool watchdog_enforces(const Call *call, const Service *service);
/* The limit that the command is over, if any. Sets `sample_us` anew. */
Cause watchdog_check(Call *call, const Service *service);
/* Notes whether the sandbox is at the command's process limit, counting some that just ended. */
void watchdog_count(Call *call, uint64_t ended, const Service *service);
/* The checks of one turn share a listing of the processes. This drops it. */
void watchdog_end_turn(void);
