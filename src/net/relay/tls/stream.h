/*
 * One side of an inspected connection: a non-blocking socket, with or without TLS. Writing never
 * fails or waits, so whoever writes must first see that the stream is not busy.
 */
#pragma once

#include <openssl/types.h>

#include "net/relay/message.h"

enum {
    STREAM_PIECE = 64 * 1024
};

/* Start it as {.fd = fd}. It must not move once it has TLS. */
typedef struct {
    int fd;
    SSL *ssl;

    Buf early;    /* bytes that were taken from the socket before, and come first */
    Buf received; /* decrypted */
    Slice unread; /* the end of that */
    bool dry;     /* the socket has nothing now; its event clears this */
    bool at_end;  /* the socket has given its last byte */
    bool ended;   /* nothing will follow `unread` */
    bool cut;     /* it ended without TLS's close_notify */
    bool broken;  /* it ended by an error */

    Buf pending; /* add to this what is to be sent */
    Buf sending; /* encrypted */
    size_t sent;
    bool closing;
    bool closed;
    bool deaf; /* sending has failed, so all that is written is dropped */
} Stream;

/* Takes `ssl`, which may be NULL. */
int stream_use_tls(Stream *stream, SSL *ssl);
/* These say whether they got anywhere. The first reads only once `unread` is empty. */
bool stream_fill(Stream *stream);
bool stream_flush(Stream *stream);
/* Ends our direction after what was written. With `is_cut`, TLS gets no close_notify. */
void stream_close(Stream *stream, bool is_cut);
void stream_free(Stream *stream);

static inline bool stream_is_busy(const Stream *stream)
{
    return stream->sending.size > 0 || stream->pending.size >= STREAM_PIECE;
}

static inline bool stream_is_spent(const Stream *stream)
{
    return stream->ended && stream->unread.size == 0;
}
