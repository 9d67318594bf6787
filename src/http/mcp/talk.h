/* One HTTP request's Session, on its worker: a transport whose other end is the reply. */
#pragma once

#include "http/call.h"
#include "http/mcp/state.h"
#include "mcp/session.h"

/* Start it as {call}, with the mailbox opened before talk_run. */
typedef struct {
    HttpCall *call;
    Mailbox mailbox;
    Session *session;
    VEC(int) fds; /* that the Session waits for */

    bool is_stream; /* the reply has become one of server-sent events */
    bool is_over;
    json_t *response; /* once it is over, unless there is none or it went into the stream */
} Talk;

/* Returns when the message has been answered. Without one, it passes on notifications for ever. */
int talk_run(Talk *talk, const SessionSetup *setup, const json_t *message, Error *err);
/* Whether the client takes server-sent events. */
bool talk_can_stream(const Talk *talk);
void talk_begin_stream(Talk *talk);
void talk_free(Talk *talk);
