/*
 * What outlives one request to the MCP endpoint. Each request has a Session of its own, on its own
 * worker, so a client's session is no more than an id: it remembers the revision, and lets one
 * request cancel another. Many threads may use these at once.
 */
#pragma once

#include <sys/queue.h>

#include "http/site.h"
#include "mcp/revision.h"
#include "os/wakeup.h"

#define SESSION_HEADER "Mcp-Session-Id"

typedef struct McpState McpState;

/* NULL if memory runs out. */
McpState *mcp_state_new(void);
/* Also removes the shared workspace. */
void mcp_state_free(McpState *state);

/* The workspace behind /mcp, which is made at its first use. It stays the state's. */
Sandbox *mcp_shared_workspace(Site *site, Error *err);

/* When there are too many, the one that has been unused the longest is forgotten. */
int mcp_session_begin(McpState *state, const Revision *revision, char id[RANDOM_HEX_SIZE],
                      Error *err);
/* The error is "no_session". */
const Revision *mcp_session_find(McpState *state, const char *id, Error *err);
/* Also ends its requests. */
void mcp_session_end(McpState *state, const char *id);

/* How a running request hears from the others of its session. */
typedef struct Mailbox {
    McpState *state; /* NULL until it is opened */
    const char *session;
    bool listens; /* a stream that stays open for notifications */
    Wakeup wakeup;
    json_t *letters;
    bool is_ended;
    LIST_ENTRY(Mailbox) link;
} Mailbox;

/*
 * `session` may be NULL. A listener ends an earlier one of its session, and gets the error "busy"
 * if there are so many that other requests would lack workers.
 */
int mailbox_open(Mailbox *mailbox, McpState *state, const char *session, bool listens, Error *err);
void mailbox_close(Mailbox *mailbox);
/* The messages that have come since the last time, or NULL if the request is to end. */
json_t *mailbox_empty(Mailbox *mailbox);
/* Gives each running request of the session a copy. */
void mailbox_post(McpState *state, const char *session, const json_t *message);
