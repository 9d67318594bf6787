/*
 * JSON-RPC with a server's process. One thread, the driver, starts the process and moves its
 * bytes; any number of others ask it questions. It can be used again for the next process.
 */
#pragma once

#include "mcp/revision.h"
#include "sandbox/process.h"

enum {
    PEER_LOG_SIZE = 4096
};

typedef struct Peer Peer;

typedef struct {
    const char *method;
    json_t *params; /* an object, whose reference is taken */
    uint64_t deadline_us;
    int cancel_fd; /* as in a ToolCall, like the two below */
    void (*progress)(void *listener, const json_t *note);
    void *listener;
} Query;

Peer *peer_new(Error *err);
void peer_free(Peer *peer);

/* For the driver. */

int peer_start(Peer *peer, Sandbox *sandbox, const Command *command, Error *err);
/* A stateless revision is named in each request from now on. */
void peer_set_revision(Peer *peer, const Revision *revision);
/* Sends a message that awaits no answer, and takes the reference. */
void peer_tell(Peer *peer, json_t *message);
/* As peer_ask, moving bytes meanwhile. It does not look at `cancel_fd`. */
json_t *peer_drive_query(Peer *peer, const Query *query, Error *err);
/* Lets other threads ask. */
void peer_admit(Peer *peer);
/*
 * Moves bytes until the tools have changed, unless `has_changed` says so already, and the time has
 * come. Fails once the server ends.
 */
int peer_drive(Peer *peer, bool has_changed, uint64_t not_before_us, Error *err);
/* Fails every open question with this cause, and ends the process. */
void peer_end(Peer *peer, const Error *cause);

/* For any thread. */

/*
 * Returns the result. The error is "server_error" if the server answered with one, "timeout",
 * "cancelled", "too_large", "malformed", or that of the peer's end.
 */
json_t *peer_ask(Peer *peer, const Query *query, Error *err);
/* Whether the server still answers anything, by this time. */
bool peer_is_responsive(Peer *peer, uint64_t deadline_us, int cancel_fd);
/* Makes the driver's calls fail with this cause: for this process, or for good. */
void peer_interrupt(Peer *peer, const Error *cause, bool for_good);

/* The log is the end of the server's stderr, with whatever else it printed that is no message. */
void peer_log(Peer *peer, const char *data, size_t size);
/* Adds it, with credentials taken out. */
void peer_add_log_to(Peer *peer, Buf *out);
