/*
 * The workers, their queues, and the way back to the event loop. These functions are the loop's;
 * the pool also has those of call.h that deal with streams and cancelling.
 */
#pragma once

#include "http/exchange.h"

typedef struct Pool Pool;

typedef struct {
    size_t workers; /* at most; they are started as they are needed */
    size_t room;    /* for calls that wait */
    size_t running;
    size_t waiting;
} LaneLoad;

/* What a worker has made of a call since the last news of it. */
typedef struct {
    HttpCall *call;
    Buf out; /* the caller's to free */
    bool is_stream;
    bool is_done; /* the pool has let go of the call */
} News;

Pool *pool_new(const Settings *settings, Error *err);
/* Ends the workers, which must have nothing to do. */
void pool_free(Pool *pool);

/* The error is "busy" if the queue is full. */
int pool_submit(Pool *pool, HttpCall *call, Error *err);
/* The call still ends with news: at once, if it has not begun. */
void pool_cancel(Pool *pool, HttpCall *call);
/* Cancels every call, or just those that never end; also the ones that come later. */
void pool_cancel_all(Pool *pool, bool only_endless);
/* The client's socket has taken all of a stream that it was given. */
void pool_caught_up(Pool *pool, HttpCall *call);

/* Readable when there is news. Take all of it then. */
int pool_news_fd(const Pool *pool);
bool pool_take_news(Pool *pool, News *out);

LaneLoad pool_load(Pool *pool, Lane lane);
/* Whether no call waits, runs or has news. */
bool pool_is_idle(Pool *pool);
const char *lane_name(Lane lane);
