/* The limits of one command. 0 means none. The init reads this header too. */
#pragma once

#include <stdint.h>

enum {
    /* Enough for any build, and too few for a fork bomb to take the machine down. */
    DEFAULT_PROCESSES = 10000,
};

typedef struct {
    uint64_t timeout_us;
    uint64_t fair_timeout_us; /* less its waits for a core; no option sets it */
    uint64_t idle_timeout_us;
    uint64_t cpu_time_us;
    uint64_t memory;
    uint64_t processes;
    uint64_t file_size;
    uint64_t open_files;
    uint64_t stack;      /* the soft limit, which it may raise; no option sets it */
    uint64_t max_output; /* for each stream; never 0 */
} Limits;
