/* What the parts of a tracker's thread share while they bring their knowledge up to date. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>

#include "base/util.h"

enum {
    MOST_STALLED = 4
};

typedef struct {
    int root;           /* the workdir, opened inside */
    uint64_t number;    /* counts from 1. Work between two passes counts for the later one */
    uint64_t missed;    /* the last pass in which a change may have been overlooked */
    bool skipped_files; /* it has polled a folder without looking at its files */

    bool has_calls;              /* a call is running, so changes to files matter */
    struct timespec cutoff;      /* no call cares for a change time before this */
    dev_t stalled[MOST_STALLED]; /* file systems that must not be touched */
    size_t stalled_count;

    /* Other threads tell from these whether this one is stuck, and where. */
    _Atomic uint64_t steps;
    _Atomic dev_t device;
    atomic_bool cancelled;
} Pass;

static inline bool time_is_before(const struct timespec *a, const struct timespec *b)
{
    return a->tv_sec != b->tv_sec ? a->tv_sec < b->tv_sec : a->tv_nsec < b->tv_nsec;
}

static inline void pass_miss(Pass *pass)
{
    pass->missed = pass->number;
}

/* Goes before every system call on a file. If it returns false, the call must not be made. */
static inline bool pass_enter(Pass *pass, dev_t device)
{
    bool may = !pass->cancelled;
    for (size_t i = 0; i < pass->stalled_count; i++)
        may &= pass->stalled[i] != device;
    if (!may) {
        pass_miss(pass);
        return false;
    }
    atomic_store_explicit(&pass->device, device, memory_order_relaxed);
    atomic_fetch_add_explicit(&pass->steps, 1, memory_order_relaxed);
    return true;
}

/* Whether a call failed because there is nothing that a command could have changed. */
static inline bool is_out_of_reach(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP || errnum == EACCES;
}
