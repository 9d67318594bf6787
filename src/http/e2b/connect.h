/*
 * The streams of the Connect protocol, with its JSON codec. Each message has a head of five bytes:
 * flags, and the size in network order. A reply's last message has the flag CONNECT_END.
 */
#pragma once

#include "http/call.h"

#define TYPE_CONNECT "application/connect+json"

enum {
    CONNECT_HEAD_SIZE = 5,
    CONNECT_END = 2,
};

/* Adds the head of a message that has this many bytes. */
void connect_add_head(Buf *out, int flags, size_t size);
/* Takes the reference; NULL stands for memory that ran out. */
void connect_add(Buf *out, int flags, json_t *message);
/*
 * Parses the request's message at `*offset`, and moves past it. Returns 1, or 0 if it is not whole
 * yet. One that will have more than `limit` bytes is refused at once.
 */
int connect_next(const char *data, size_t size, size_t *offset, uint64_t limit, json_t **message,
                 Error *err);

/* Whether the request's Content-Type is that of a stream. */
bool call_is_connect_stream(const HttpCall *call);
/* Adds one message to the reply, as connect_add does. */
int connect_send(HttpCall *call, int flags, json_t *message, Error *err);
/* When the client gives up, or 0. */
uint64_t connect_deadline_us(const HttpCall *call);
/* Returns 1 once `fd` is readable, or 0 when the client wants a sign of life. */
int connect_wait(const HttpCall *call, int fd, uint64_t deadline_us, Error *err);

#define fail_deadline(err) fail(err, "deadline", "the call has run out of time")
