/*
 * The server's side of the Model Context Protocol, for one client and apart from any transport.
 *
 * It has no thread and waits for no tool: the work is done in the workspace's keeper, and the
 * transport's event loop says when a descriptor of the session is readable. It blocks only as
 * request_start does, until the keeper has taken a request. A callback must not call its session.
 */
#pragma once

#include "mcp/revision.h"
#include "sandbox/sandbox.h"

enum {
    SESSION_MAX_REQUESTS = 256, /* unanswered at once, subscriptions included */
};

typedef struct Session Session;

typedef struct {
    /*
     * `origin` is what came with the message that this belongs to, or NULL if there is none.
     * Each origin ends with exactly one call in which `last` is set. Its message is NULL if there
     * is nothing to answer, as for a notification or a cancelled request.
     */
    void (*send)(void *state, void *origin, const json_t *message, bool last);
    /* Start or stop calling session_ready whenever the descriptor is readable. */
    void (*watch)(void *state, int fd, bool wanted);
    /* May be NULL. A fault for the person who runs the server, which no client is told of. */
    void (*warn)(void *state, const Error *problem);
    void *state;
    bool takes_requests; /* of ours, without an origin; it must then call session_tick */
} Transport;

/* What the pointers lead to must outlive the session. */
typedef struct {
    Sandbox *workspace;
    const char *instructions; /* or NULL */
    bool unstructured;        /* leaves out structured results and their schemas */
    const Revision *revision; /* if it is known without `initialize`, as from a header; or NULL */
} SessionSetup;

/* NULL if memory runs out. */
Session *session_new(const SessionSetup *setup, const Transport *transport);
/* Cancels all that still runs, and ends each origin. */
void session_free(Session *session);

/* Takes in any JSON value that the client sent, and borrows it. */
void session_receive(Session *session, const json_t *message, void *origin);
void session_ready(Session *session, int fd);
/* Sends the questions of --ask. Returns in how many ms to call it again, or -1. */
int session_tick(Session *session);
/* For a session without requests: looks again for a gateway whose workspace was not running. */
void session_follow(Session *session);

/* For an orderly end: ends the subscriptions, and cancels the calls, which still get answers. */
void session_wind_down(Session *session);
/* Whether any request but a subscription waits for its answer. */
bool session_is_busy(const Session *session);
