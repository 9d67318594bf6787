#include "net/relay/tls/body.h"

enum {
    GZIP_OR_ZLIB = 32 + MAX_WBITS,
    FRAME_MASKED = 0x80,
    FRAME_16_BITS = 126,
    FRAME_64_BITS = 127,
};

void chunk_add(Buf *out, Slice piece)
{
    if (piece.size == 0)
        return;
    buf_printf(out, "%zx\r\n", piece.size);
    buf_add(out, piece.data, piece.size);
    buf_puts(out, "\r\n");
}

static void add_plain(Body *body, Slice piece, bool is_last)
{
    if (!body->is_chunked) {
        scrubber_run(body->scrubber, piece, is_last, body->out);
        return;
    }
    scrubber_run(body->scrubber, piece, is_last, &body->chunk);
    chunk_add(body->out, slice_of(&body->chunk));
    buf_resize(&body->chunk, 0);
    body->failed |= body->chunk.failed;
}

void body_unpack(Body *body)
{
    body->is_packed = inflateInit2(&body->zlib, GZIP_OR_ZLIB) == Z_OK;
    body->failed |= !body->is_packed;
}

/* A gzip file may have several members. */
static void add_packed(Body *body, Slice piece)
{
    z_stream *zlib = &body->zlib;
    zlib->next_in = (Bytef *)piece.data;
    zlib->avail_in = (uInt)piece.size;
    for (bool has_more = piece.size > 0; has_more && !body->failed;) {
        char plain[16 * 1024];
        zlib->next_out = (Bytef *)plain;
        zlib->avail_out = sizeof plain;
        int outcome = inflate(zlib, Z_SYNC_FLUSH);
        add_plain(body, (Slice){plain, sizeof plain - zlib->avail_out}, false);
        body->is_within_member = outcome != Z_STREAM_END;
        has_more = zlib->avail_in > 0 || (body->is_within_member && zlib->avail_out == 0);
        if (outcome == Z_STREAM_END)
            outcome = inflateReset(zlib);
        body->failed |= outcome != Z_OK && outcome != Z_BUF_ERROR;
    }
    zlib->next_out = NULL;
}

void body_add(Body *body, Slice piece)
{
    if (body->is_packed)
        add_packed(body, piece);
    else if (!body->failed)
        add_plain(body, piece, false);
}

void body_end(Body *body)
{
    body->failed |= body->is_within_member;
    if (body->failed)
        return;
    add_plain(body, (Slice){0}, true);
    if (body->is_chunked)
        buf_puts(body->out, LAST_CHUNK);
}

/* RFC 6455, section 5.2. */
static void add_frame_head_byte(Body *body, uint8_t byte)
{
    uint8_t *head = body->frame_head;
    head[body->frame_head_size++] = byte;
    if (body->frame_head_size < 2)
        return;
    body->failed |= head[1] & FRAME_MASKED;
    size_t whole = head[1] == FRAME_16_BITS ? 4 : head[1] == FRAME_64_BITS ? 10 : 2;
    if (body->failed || body->frame_head_size < whole)
        return;
    for (size_t at = whole > 2 ? 2 : 1; at < whole; at++)
        body->frame_left = body->frame_left << 8 | head[at];
    buf_add(body->out, head, whole);
    body->frame_head_size = 0;
}

/* A frame has said its size, and its reader waits for its end. So each is scrubbed by itself. */
void body_add_frames(Body *body, Slice piece)
{
    body->scrubber->keeps_size = true;
    while (piece.size > 0 && !body->failed) {
        if (body->frame_left == 0) {
            add_frame_head_byte(body, *slice_take(&piece, 1).data);
            continue;
        }
        Slice payload = slice_take(&piece, MIN(piece.size, body->frame_left));
        body->frame_left -= payload.size;
        scrubber_run(body->scrubber, payload, body->frame_left == 0, body->out);
    }
}

void body_clear(Body *body)
{
    if (body->is_packed)
        inflateEnd(&body->zlib);
    buf_free(&body->chunk);
    *body = (Body){body->scrubber, body->out};
}
