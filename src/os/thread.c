#include "os/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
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

void lock_take(ForkSafeLock *lock)
{
    int self = getpid();
    for (int seen; (seen = lock->process) != self;) {
        if (seen == -self) {
            sched_yield();
        } else if (atomic_compare_exchange_strong(&lock->process, &seen, -self)) {
            pthread_mutex_init(&lock->mutex, NULL);
            lock->process = self;
        }
    }
    pthread_mutex_lock(&lock->mutex);
}

void lock_give(ForkSafeLock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}
