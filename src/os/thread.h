#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* A thread that takes none of the signals of the program we are a guest in. -1 with errno set. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = failure;
    return failure ? -1 : 0;
}
