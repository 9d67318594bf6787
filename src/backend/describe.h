/* Parts of a Coverage that several backends share. */
#pragma once

#include "backend/backend.h"

/* "<what> on Linux 6.1.0" */
void describe_version(Coverage *coverage, const char *what);
/* For the backends that have namespaces. */
void describe_namespaces(const Plan *plan, const Enforcement *enforcement, Coverage *coverage);
/* For the backends whose filter hands each Internet socket to the reaper. */
void describe_listener(const Enforcement *enforcement, Coverage *coverage);
bool kernel_is_older_than(unsigned long major, unsigned long minor);

/* Adds the warning if the Plan passes an NVIDIA GPU. nvidia-smi would still work, and mislead. */
void describe_cuda_failure(const Plan *plan, Coverage *coverage, const char *warning);
#define CUDA_FAILS "--gpu: CUDA will fail with error 304, because "
