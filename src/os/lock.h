/* A mutex that is free again in a child of fork, where the thread that held it does not exist. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

/* Start it as {0}. */
typedef struct {
    atomic_int process; /* that the mutex was made for; negative while it is being made */
    pthread_mutex_t mutex;
} ForkSafeLock;

void lock_take(ForkSafeLock *lock);
void lock_give(ForkSafeLock *lock);
