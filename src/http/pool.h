/* The workers and their queues. The pool also has the functions of call.h that deal with
 * cancelling. */
#pragma once

#include "http/exchange.h"

typedef struct Pool Pool;

typedef struct {
    size_t workers; /* at most; they are started as they are needed */
    size_t room;    /* for calls that wait */
    size_t running;
    size_t waiting;
} LaneLoad;

/* NULL if memory runs out. */
Pool *pool_new(Site *site);
/* Ends the workers, which must have nothing to do. */
void pool_free(Pool *pool);
const char *lane_name(Lane lane);

/* The rest need the lock. */

/* The error is "busy" if the queue is full. */
int pool_submit(Pool *pool, HttpCall *call, Error *err);
/* Nobody waits for the reply any more. Does nothing to a call that is done. */
void pool_abandon(Pool *pool, HttpCall *call);
/* Cancels every call, or just those that never end; also the ones that come later. */
void pool_cancel_all(Pool *pool, bool only_endless);

LaneLoad pool_load(const Pool *pool, Lane lane);
/* Whether no call waits or runs. */
bool pool_is_idle(const Pool *pool);
