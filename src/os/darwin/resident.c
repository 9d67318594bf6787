#include "os/resident.h"

#include <malloc/malloc.h>

/* Darwin's allocator does so by itself. */
void heap_return_large_blocks(size_t from_size)
{
    (void)from_size;
}

void heap_trim(void)
{
    malloc_zone_pressure_relief(NULL, 0);
}

/* The program's pages stay: they are not part of what Darwin charges a process for. */
void resident_shrink(void)
{
    heap_trim();
}
