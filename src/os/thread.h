/* Threads and locks for a library, which must not disturb its caller's signals or forks. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

/* Starts a thread with all signals blocked. -1 with errno set. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* A mutex that is free again after fork, which does not copy its holder. Start it as {0}. */
typedef struct {
    atomic_int process; /* that the mutex was made for; negative while it is being made */
    pthread_mutex_t mutex;
} ForkSafeLock;

void lock_take(ForkSafeLock *lock);
void lock_give(ForkSafeLock *lock);
