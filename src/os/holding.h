/* A mutex that is held to the end of the scope. */
#pragma once

#include <pthread.h>

#include "base/util.h"

static inline pthread_mutex_t *mutex_take(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void mutex_give_back(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define HOLDING(mutex) CLEANUP(mutex_give_back) UNUSED pthread_mutex_t *held_ = mutex_take(mutex)
