/* One descriptor that stands for a call to poll, for other people's event loops. */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

typedef struct WaitSet WaitSet;

enum {
    WAITSET_MAX = 8
};

/* NULL with errno set. */
WaitSet *waitset_new(void);
void waitset_free(WaitSet *set);
int waitset_fd(const WaitSet *set);
/* Makes it readable whenever poll would return for these, or at the deadline (0 for none). */
void waitset_watch(WaitSet *set, const struct pollfd *wanted, size_t count, uint64_t deadline_us);
/* Must come before a watched descriptor is closed. */
void waitset_clear(WaitSet *set);
