/* One request, as the function that answers it sees it. That runs on a worker, and may block. */
#pragma once

#include "base/json_writer.h"
#include "http/site.h"

#define TYPE_JSON "application/json"

typedef struct HttpCall HttpCall;

typedef struct {
    const char *name;
    const char *value;
} HttpField;

typedef VEC(HttpField) HttpFields;

/*
 * Answers with one of the call_reply functions, or begins a stream. After a failure the client
 * gets the Error, with the status that problem.c has for its code; a stream is broken off.
 */
typedef int (*HttpHandler)(HttpCall *call, Error *err);

Site *call_site(const HttpCall *call);
const struct HttpRoute *call_route(const HttpCall *call);

/* The request */

/* What stood at "{name}" in the route's path, decoded; NULL if the route has no such part. */
const char *call_part(HttpCall *call, const char *name);
/* A parameter of the query, which the route's table entry must name. NULL if it is absent. */
const char *call_query(const HttpCall *call, const char *name);
const char *call_header(const HttpCall *call, const char *name);
const HttpFields *call_headers(const HttpCall *call);
const char *call_method(const HttpCall *call);
/* The path and the query, as they were sent. */
const char *call_target(HttpCall *call);
/* The bytes, followed by a NUL. */
const char *call_body(HttpCall *call, size_t *size);
/*
 * In place of that, for a route that `streams_body`. Waits for the next piece, replaces the Buf's
 * content by it, and returns its size; 0 at the end.
 */
ssize_t call_read(HttpCall *call, Buf *piece, Error *err);

/* Cancelling: the client has gone, or the server cannot wait any longer. */

/* Becomes readable then. It is not to be read or closed. */
int call_cancel_fd(const HttpCall *call);
/* For a call that has no end of its own: it is cancelled as soon as the server begins to drain. */
void call_never_ends(HttpCall *call);
#define fail_cancelled(err) fail(err, "cancelled", "the request was cancelled: the server stops")

/* The reply. These return 0, or -1 if memory runs out. */

/* Before the reply or the stream. */
void call_add_header(HttpCall *call, const char *name, const char *value);
/* Empties `body`. `type` must live for ever. Both are NULL for a reply without a body. */
int call_reply(HttpCall *call, int status, const char *type, Buf *body, Error *err);
/* With the status 204. */
int call_reply_nothing(HttpCall *call);
/* Takes the reference. NULL stands for memory that ran out. */
int call_reply_json(HttpCall *call, int status, json_t *value, Error *err);

/* Sends the head of a reply with the status 200. Its body ends when the handler returns. */
void call_begin_stream(HttpCall *call, const char *type);
/* The same with any status, for a reply whose headers are all the handler's. */
void call_begin_foreign(HttpCall *call, int status);
/* Waits while the client is behind. Fails once it has gone. Any one thread at a time may call it.
 */
int call_stream(HttpCall *call, const void *data, size_t size, Error *err);

/* For a reply with the status 200 that may be large. It becomes a stream once it is. */
JsonWriter call_json_writer(HttpCall *call);
int call_reply_written(HttpCall *call, JsonWriter *writer, Error *err);
