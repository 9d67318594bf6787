/* One HTTP request to an MCP server, through libcurl, whose reply is a body or a stream of events.
 */
#pragma once

#include <curl/curl.h>

#include "base/json.h"
#include "mcp/remote/sse.h"

/* It can be started again once it has ended. Set the first two, and leave the rest 0. */
typedef struct {
    Sse events; /* its receiver must neither start nor stop a transfer, and nor must `opened` */
    void (*opened)(void *receiver); /* the head of a reply with a 2xx status has come */

    long status;
    bool is_stream;
    Buf session; /* the reply's Mcp-Session-Id */
    Buf body;    /* unless it is a stream; up to the limit of `events` */
    bool too_large;

    CURLM *pool;
    CURL *curl; /* NULL unless it runs */
    struct curl_slist *headers;
    bool only_once;
    bool was_sent;
    char problem[CURL_ERROR_SIZE];
} Transfer;

typedef struct {
    const char *method;
    const char *url;
    const json_t *headers; /* an object of strings */
    const Buf *body;       /* or NULL; it must stay until the transfer has ended */
    bool only_once;        /* it has effects, so a lost connection is no reason to repeat it */
} HttpRequest;

int transfer_start(Transfer *transfer, CURLM *pool, const HttpRequest *request, Error *err);
void transfer_stop(Transfer *transfer);
void transfer_free(Transfer *transfer);

/*
 * One that has ended, or NULL. Call transfer_stop on it. Unless its reply came whole,
 * `failure` has a code.
 */
Transfer *transfer_next_ended(CURLM *pool, Error *failure);
/* Where an ended one was redirected to, or NULL. */
const char *transfer_redirection(const Transfer *transfer);

/*
 * Replaces `url` by a reference that may be relative to it. One that leads to another scheme, host
 * or port is refused, since the headers and the session are for this server alone.
 */
int url_follow(Buf *url, const char *reference, Error *err);
