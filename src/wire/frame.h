/*
 * Messages on a Unix stream socket: a type, a size, the body, and perhaps descriptors.
 * These return -1 with errno set; the end of the stream is ECONNRESET. None raises SIGPIPE.
 */
#pragma once

#include "base/buf.h"

enum {
    FRAME_MAX_FDS = 8
};

/* Start it as {0}. */
typedef struct {
    struct {
        uint32_t type;
        uint32_t size;
    } head;
    size_t head_received;
    Buf body;
    int fds[FRAME_MAX_FDS];
    size_t fd_count;
} Frame;

/* `body` may be NULL. The descriptors stay the caller's. */
int frame_send(int socket, uint32_t type, const Buf *body, const int *fds, size_t fd_count);

typedef struct {
    uint32_t type;
    const Buf *body;
    const int *fds;
    size_t fd_count;
} Outgoing;

/* Sends what fits: 1 if that was the rest, 0 if it must be called again. `*sent` starts as 0. */
int frame_send_some(int socket, const Outgoing *frame, size_t *sent);

/* Waits for a whole frame. A body over `limit` is EMSGSIZE, a missed deadline ETIMEDOUT. */
int frame_receive(int socket, Frame *frame, size_t limit, uint64_t deadline_us);
/* Takes what has arrived: 1 if the frame is now whole, 0 if it must be called again. */
int frame_receive_some(int socket, Frame *frame, size_t limit);

/* Moves a descriptor out of the frame; -1 if there is none at that place. */
int frame_take_fd(Frame *frame, size_t index);
/* Frees the body and closes the descriptors, which readies it for the next frame. */
void frame_clear(Frame *frame);

#define AUTO_FRAME CLEANUP(frame_clear)

/*
 * A door is a datagram socket that many processes may share. A client sends one end of a new
 * stream socket through it, and talks on the other.
 */
int door_make(int ends[2]);
/* Returns the client's end. */
int door_enter(int door);
/* Returns the other end; EAGAIN if nobody waits. */
int door_accept(int door);
