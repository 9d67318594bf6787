/* Starting a sandbox's monitor (src/monitor/), and telling it of each call. */
#pragma once

#include "backend/backend.h"
#include "sandbox/result.h"

typedef struct MonitorLink MonitorLink;

/*
 * Lets monitors be forks of this process that call `run`, which saves starting a program. Only for
 * a process of hutch's own that has no other thread.
 */
void monitor_allow_fork(int (*run)(Error *err));

/* Leaves NULL in `*link` if the Plan gives a monitor nothing to do. The rest all take NULL. */
int monitor_start(MonitorLink **link, const Plan *plan, const Launched *launched, Error *err);
/* The same for a Plan that holds one added path, in a process that may have threads. */
int monitor_start_for_grant(MonitorLink **link, const Plan *plan, const Launched *launched,
                            Error *err);
int monitor_show_walls(const MonitorLink *link, const Launched *launched, Error *err);
int monitor_door(const MonitorLink *link);
/* Becomes readable when the monitor has ended. */
int monitor_end_fd(const MonitorLink *link);
/* Call it once the sandbox has been told to end. Returns when the monitor has done its work. */
void monitor_stop(MonitorLink *link);

/* These take a channel from that door, or -1. */

/* Returns once the guards are in place and the history is remembered. */
int monitor_begin_call(int channel, bool is_unattended, Error *err);
/* Adds what was held or restored to the Result. */
void monitor_settle_call(int channel, Settlement settlement, Result *result);
