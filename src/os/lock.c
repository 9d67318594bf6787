#include "os/lock.h"

#include <sched.h>
#include <unistd.h>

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
