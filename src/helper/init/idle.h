/* When a workspace has been unused for long enough to stop. */
#pragma once

#include "helper/init/serve.h"

typedef struct {
    uint64_t since_us;  /* the last use; 0 while a client is connected */
    uint64_t looked_us; /* when the processes' time was last added up */
    uint64_t cpu_us;    /* what that gave */
} Idle;

/*
 * Notes what use there is. Returns false when it is time to stop, and otherwise lowers `next_us` to
 * when it must be called again.
 */
bool idle_advance(Idle *idle, bool has_client, const Service *service, uint64_t *next_us);
