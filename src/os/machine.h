/* What the machine has for this process and its children. */
#pragma once

#include <stdint.h>

/* At least 1. */
uint64_t usable_cores(void);

typedef struct {
    uint64_t total;
    uint64_t available; /* without swapping; caches that can be dropped count as free */
} Memory;

/* The machine's, or that of the tightest cgroup that we are in. UINT64_MAX where it is unknown. */
Memory usable_memory(void);
