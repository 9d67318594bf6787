/* A lock whose holder may take long, so that waiting for it can be given up. */
#pragma once

#include <pthread.h>

#include "tools/tool.h"

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t released;
    bool taken;
} Turn;

void turn_init(Turn *turn);
void turn_destroy(Turn *turn);
/* The error is "cancelled", or "busy" once the deadline has passed. */
int turn_take(Turn *turn, const ToolCall *call, uint64_t deadline_us, Error *err);
void turn_give(Turn *turn);
