/* Finding out why an overlay would not work or not be safe, since the kernel says only EINVAL. */
#pragma once

#include "policy/plan.h"

/* Refuses mounts beneath the source, and adds a warning to the Plan about unmapped owners. */
int diagnose_source(Plan *plan, const Mount *overlay, Error *err);

/* Refuses a host folder for layers that lies in or holds the source of an overlay. */
int diagnose_overlap(const Plan *plan, const char *layers, Error *err);
/* Refuses one that the sandbox would see, or see a part of. */
int diagnose_exposure(const Plan *plan, const char *layers, Error *err);
/* Refuses one on a file system that cannot hold an upper layer. `fd` is open for reading. */
int diagnose_file_system(int fd, const char *layers, Error *err);
