/* A queue is readable while an event waits in it. None is ever taken out: they are deleted. */
#include "os/waitset.h"

#include <fcntl.h>
#include <sys/event.h>

#include "base/clock.h"
#include "base/util.h"

struct WaitSet {
    int queue;
    struct kevent added[2 * WAITSET_MAX + 1];
    size_t count;
};

WaitSet *waitset_new(void)
{
    WaitSet *set = calloc(1, sizeof *set);
    if (!set)
        return NULL;
    set->queue = kqueue();
    if (set->queue >= 0 && fcntl(set->queue, F_SETFD, FD_CLOEXEC) == 0)
        return set;
    waitset_free(set);
    return NULL;
}

void waitset_free(WaitSet *set)
{
    if (!set)
        return;
    close_fd(&set->queue);
    free(set);
}

int waitset_fd(const WaitSet *set)
{
    return set->queue;
}

void waitset_clear(WaitSet *set)
{
    while (set->count > 0) {
        struct kevent *event = &set->added[--set->count];
        event->flags = EV_DELETE;
        kevent(set->queue, event, 1, NULL, 0, NULL);
    }
}

static bool add(WaitSet *set, struct kevent event)
{
    event.flags |= EV_ADD;
    if (kevent(set->queue, &event, 1, NULL, 0, NULL) < 0)
        return false;
    set->added[set->count++] = event;
    return true;
}

static bool add_fd(WaitSet *set, const struct pollfd *wanted, short event, int16_t filter)
{
    return wanted->fd < 0 || !(wanted->events & event) ||
           add(set, (struct kevent){.ident = (uintptr_t)wanted->fd, .filter = filter});
}

void waitset_watch(WaitSet *set, const struct pollfd *wanted, size_t count, uint64_t deadline_us)
{
    waitset_clear(set);
    for (size_t i = 0; i < MIN(count, WAITSET_MAX); i++)
        if (!add_fd(set, &wanted[i], POLLIN, EVFILT_READ) ||
            !add_fd(set, &wanted[i], POLLOUT, EVFILT_WRITE))
            deadline_us = 1;
    /* A queue is silent on a file that is read to its end, for which poll returns. */
    struct pollfd now[WAITSET_MAX];
    memcpy(now, wanted, MIN(count, WAITSET_MAX) * sizeof *now);
    if (poll(now, (nfds_t)MIN(count, WAITSET_MAX), 0) > 0)
        deadline_us = 1;
    if (deadline_us)
        add(set, (struct kevent){
                     .filter = EVFILT_TIMER, .flags = EV_ONESHOT, .data = ms_until(deadline_us)});
}
