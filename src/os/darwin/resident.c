#include "os/resident.h"

#include <malloc/malloc.h>

/* The program's pages stay: they are not part of what Darwin charges a process for. */
void resident_shrink(void)
{
    malloc_zone_pressure_relief(NULL, 0);
}
