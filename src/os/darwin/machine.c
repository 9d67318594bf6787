#include "os/machine.h"

#include "base/util.h"

uint64_t usable_cores(void)
{
    return (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

/* Darwin compresses and swaps instead of killing, and has no figure for what is available. */
Memory usable_memory(void)
{
    return (Memory){UINT64_MAX, UINT64_MAX};
}
