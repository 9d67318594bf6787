/* Reads a text/event-stream, as the HTML standard defines it, in bounded memory. */
#pragma once

#include "base/buf.h"

enum {
    SSE_MAX_ID = 1024,
    SSE_MAX_RETRY_MS = 3600 * 1000,
};

typedef struct {
    const char *type; /* "message" unless the server names another */
    Buf *data;        /* empty if it was too large */
    bool too_large;
} SseEvent;

/* Set the first three, and leave the rest 0. */
typedef struct {
    void (*receive)(void *receiver, const SseEvent *event);
    void *receiver;
    size_t limit; /* of one event's data */

    /* These two outlast a connection, for the next one. */
    Buf last_id;  /* of the last whole event; empty if there is none */
    int retry_ms; /* 0 unless the server has asked for a pause */

    Buf line;
    Buf type;
    Buf data;
    Buf id;
    bool has_id;
    bool too_large;
    bool has_begun;
    bool after_cr;
} Sse;

void sse_feed(Sse *sse, const char *data, size_t size);
/* Drops what is unfinished, so that the next connection can be fed. */
void sse_restart(Sse *sse);
void sse_free(Sse *sse);
