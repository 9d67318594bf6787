#include "sandbox/capture.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    /* Room for the line between head and tail. Below a few times that, there is no such line. */
    NOTICE_ROOM = 64,
    MAX_CONTINUATION_BYTES = 3,
    /* Output that is lost is only good for seeing what went wrong, and this much will do. */
    MAX_EXCERPT = 4 * MIB,
};

static size_t head_size(const Capture *capture)
{
    return capture->limit / 2;
}

static size_t ring_size(const Capture *capture)
{
    return capture->limit - head_size(capture);
}

void capture_add(Capture *capture, const char *data, size_t size)
{
    capture->total += size;
    size_t step = MIN(size, capture->limit - capture->kept.size);
    buf_add(&capture->kept, data, step);
    size_t ring = ring_size(capture);
    for (size_t done = MAX(step, size - MIN(size, ring)); done < size && !capture->kept.failed;
         done += step) {
        step = MIN(size - done, ring - capture->oldest);
        memcpy(capture->kept.data + head_size(capture) + capture->oldest, data + done, step);
        capture->oldest = (capture->oldest + step) % ring;
    }
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static void cut(Capture *capture, Buf *tail)
{
    size_t room = capture->limit >= 4 * NOTICE_ROOM ? NOTICE_ROOM / 2 : 0;
    if (capture->kept.size > room) {
        size_t head = capture->kept.size - room;
        buf_resize(&capture->kept, head - utf8_unfinished(capture->kept.data, head));
    }
    size_t skip = MIN(room, tail->size);
    while (skip < MIN(room + MAX_CONTINUATION_BYTES, tail->size) &&
           is_continuation(tail->data[skip]))
        skip++;
    if (skip)
        buf_drop_front(tail, skip);
    if (room)
        buf_printf(&capture->kept, "\n[... %" PRIu64 " bytes left out ...]\n",
                   capture->total - capture->kept.size - tail->size);
}

/* Takes the last bytes out of the ring, in order. */
static void copy_tail(const Capture *capture, size_t size, Buf *tail)
{
    const char *ring = capture->kept.data + head_size(capture);
    size_t newer = MIN(size, capture->oldest);
    buf_add(tail, ring + ring_size(capture) - (size - newer), size - newer);
    buf_add(tail, ring + capture->oldest - newer, newer);
}

/* Joins a head and a tail of at most this size each. */
static void make_excerpt(Capture *capture, size_t most)
{
    AUTO_BUF Buf tail = {0};
    copy_tail(capture, MIN(ring_size(capture), most), &tail);
    buf_resize(&capture->kept, MIN(head_size(capture), most));
    cut(capture, &tail);
    buf_add(&capture->kept, buf_text(&tail), tail.size);
}

/* Whoever reads a stream as it comes needs at most its last bytes from us, and the tail has those.
 */
static bool reader_has_all(const Capture *capture)
{
    return capture->unread < capture->total &&
           capture->unread <= MIN(capture->limit, MAX_EXCERPT) / 4;
}

void capture_finish(Capture *capture, Output *output)
{
    bool truncated = capture->total > capture->kept.size;
    bool is_needed = capture->must_be_whole && !reader_has_all(capture);
    if (truncated && capture->limit > 0 && !capture->kept.failed)
        make_excerpt(capture, is_needed ? MAX_EXCERPT / 2 : SIZE_MAX);

    buf_free(&output->kept);
    *output = (Output){.kept = capture->kept,
                       .total = capture->total,
                       .truncated = truncated,
                       .is_lost = truncated && is_needed};
    capture->kept = (Buf){0};
    capture_free(capture);
}

void capture_free(Capture *capture)
{
    buf_free(&capture->kept);
    *capture = (Capture){.limit = capture->limit};
}
