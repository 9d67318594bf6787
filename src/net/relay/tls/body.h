/* What follows a reply's head, on its way to the client: unpacked, scrubbed, and framed anew. */
#pragma once

#include <zlib.h>

#include "net/relay/tls/scrub.h"

enum {
    /* A piece of this size unpacks to at most a MiB. */
    PACKED_PIECE = 1024,
    FRAME_HEAD_MAX_SIZE = 10,
};

/* Start it as {.scrubber, .out}. */
typedef struct {
    Scrubber *scrubber;
    Buf *out;
    bool is_chunked; /* as we send it */
    bool failed;
    Buf chunk;

    bool is_packed;
    bool is_within_member;
    z_stream zlib;

    /* For a WebSocket. */
    uint8_t frame_head[FRAME_HEAD_MAX_SIZE];
    size_t frame_head_size;
    uint64_t frame_left;
} Body;

/* For a body in gzip or deflate. It must not move after this. */
void body_unpack(Body *body);
void body_add(Body *body, Slice piece);
void body_end(Body *body);
/* For a server's side of a WebSocket, in place of those. */
void body_add_frames(Body *body, Slice piece);
/* Leaves it ready for the next. */
void body_clear(Body *body);

/* Adds one chunk, unless the piece is empty. */
void chunk_add(Buf *out, Slice piece);

#define LAST_CHUNK "0\r\n\r\n"
