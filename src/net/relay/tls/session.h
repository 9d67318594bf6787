/*
 * A Connection whose requests the relay reads.
 *
 *     client ──TLS, our authority──▶ requests.c ──TLS, verified──▶ server
 *            ◀────────────────────── replies.c ◀──────────────────
 *
 * One connection inside has one outside, and they end together. Requests are taken one at a time.
 * Every head and every chunk is written anew, so both ends see the messages that the relay saw.
 */
#pragma once

#include "net/relay/connection.h"
#include "net/relay/tls/body.h"
#include "net/relay/tls/keys.h"
#include "net/relay/tls/stream.h"

typedef enum {
    SESSION_UNSURE,     /* whether the client speaks TLS */
    SESSION_ACCEPTING,  /* the client's handshake */
    SESSION_CONNECTING, /* ours with the server */
    SESSION_OPEN,
    SESSION_WEBSOCKET,
    SESSION_CLOSING, /* the client gets what is left, and what it sends is dropped */
    SESSION_BROKEN,
} SessionState;

/* How far a request or a reply is. */
typedef enum {
    AT_NONE, /* a reply that nobody has asked for */
    AT_HEAD,
    AT_SECRETS, /* a request that waits for their values */
    AT_BODY,
    AT_END,
} Progress;

/* What holds for one request and its reply. */
typedef struct {
    Progress request;
    Progress reply;
    RequestPath path;
    uint64_t came_us;
    bool is_refused; /* we have answered, and its body is dropped */
    bool is_last;
    bool wants_websocket;
    bool ends_by_close; /* the server's body */
    SecretSet secrets;  /* those that are this host's */
    SecretSet sent;
} Exchange;

typedef struct Session {
    Connection *connection;
    SessionState state;
    Endpoint name; /* the target as the client's TLS hello names it */
    Stream client;
    Stream server;
    char unreachable[256]; /* why there is no TLS with the server, if there is none */
    uint64_t give_up_us;   /* while it is closing */

    Exchange exchange;
    Message request;
    Message reply;
    Scrubber scrubber;
    Body body;
} Session;

/* For an Inspector. Both of the Connection's sockets are connected. */
void session_start(Connection *connection);
void session_release(Connection *connection);
/* Lets those go on that wait for secrets. */
void sessions_resume(Hub *hub);

/* Whether this host, as TLS or HTTP names it, is the one that was connected to. */
bool session_is_for(const Session *session, const Endpoint *host);
/* Lists a refusal of the whole connection under `denied`. */
void session_deny(const Session *session, const char *fix);

/* requests.c and replies.c. These say whether they got anywhere. */
bool requests_advance(Session *session);
bool replies_advance(Session *session);
void requests_on_body(void *context, Slice piece);
/* Answers in the server's place. `status` is like "403 Forbidden". */
PRINTF(3, 4) void reply_ourselves(Session *session, const char *status, const char *format, ...);
