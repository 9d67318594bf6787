#include "os/waitset.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/util.h"

struct WaitSet {
    int epoll;
    int timer;
    int watched[WAITSET_MAX];
    size_t count;
};

WaitSet *waitset_new(void)
{
    WaitSet *set = calloc(1, sizeof *set);
    if (!set)
        return NULL;
    set->epoll = epoll_create1(EPOLL_CLOEXEC);
    set->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN};
    if (set->epoll >= 0 && set->timer >= 0 &&
        epoll_ctl(set->epoll, EPOLL_CTL_ADD, set->timer, &event) == 0)
        return set;
    waitset_free(set);
    return NULL;
}

void waitset_free(WaitSet *set)
{
    if (!set)
        return;
    close_fd(&set->epoll);
    close_fd(&set->timer);
    free(set);
}

int waitset_fd(const WaitSet *set)
{
    return set->epoll;
}

void waitset_clear(WaitSet *set)
{
    while (set->count > 0)
        epoll_ctl(set->epoll, EPOLL_CTL_DEL, set->watched[--set->count], NULL);
}

void waitset_watch(WaitSet *set, const struct pollfd *wanted, size_t count, uint64_t deadline_us)
{
    waitset_clear(set);
    for (size_t i = 0; i < MIN(count, WAITSET_MAX); i++) {
        if (wanted[i].fd < 0)
            continue;
        struct epoll_event event = {.events = (uint32_t)wanted[i].events};
        if (epoll_ctl(set->epoll, EPOLL_CTL_ADD, wanted[i].fd, &event) == 0)
            set->watched[set->count++] = wanted[i].fd;
        else
            deadline_us = 1; /* a regular file, which is always ready */
    }
    struct itimerspec when = {.it_value = {.tv_sec = (time_t)(deadline_us / 1000000),
                                           .tv_nsec = (long)(deadline_us % 1000000) * 1000}};
    timerfd_settime(set->timer, TFD_TIMER_ABSTIME, &when, NULL);
}
