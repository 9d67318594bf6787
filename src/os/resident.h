/* For hutch's own long-lived processes, which spend most of their life waiting. */
#pragma once

#include <stddef.h>

/* For a server's start: large blocks go back to the system as soon as they are freed. */
void heap_return_large_blocks(size_t from_size);
/* Returns free heap to the system. free does that only for the heap's end. */
void heap_trim(void);

/* For after a message of this size was parsed and freed. */
static inline void heap_trim_after(size_t message_size)
{
    if (message_size > (size_t)128 * 1024)
        heap_trim();
}

/*
 * Call before a long wait. Returns free heap to the system, and unmaps the program's pages, most of
 * which only the start needed. Those that are needed again come back from the page cache.
 */
void resident_shrink(void);
