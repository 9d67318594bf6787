/* The HTTP headers around an MCP message: which revision they name, and whether they match it. */
#pragma once

#include "http/call.h"
#include "mcp/revision.h"

typedef struct {
    bool is_stateless;
    const char *session;      /* its id, or NULL */
    const Revision *revision; /* if it is one with `initialize` */
    json_t *refusal;          /* the JSON-RPC error for a reply of 400, or NULL; the caller's */
} Envelope;

/* `message` is NULL for a request without one. It fails only for an unknown session. */
int envelope_read(HttpCall *call, const json_t *message, Envelope *out, Error *err);
/* The status of a reply that consists of this response. */
int envelope_status(const Envelope *envelope, const json_t *response);

static inline void envelope_free(Envelope *envelope)
{
    json_decref(envelope->refusal);
}
