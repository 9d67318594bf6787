#include "sandbox/capture.h"

#include <inttypes.h>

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

static void add_to_tail(Capture *capture, const char *data, size_t size)
{
    size_t capacity = capture->limit - head_size(capture);
    if (size > capacity) {
        data += size - capacity;
        size = capacity;
    }
    size_t step = MIN(size, capacity - capture->tail.size);
    buf_add(&capture->tail, data, step);
    for (size_t done = step; done < size && !capture->tail.failed; done += step) {
        step = MIN(size - done, capacity - capture->oldest);
        memcpy(capture->tail.data + capture->oldest, data + done, step);
        capture->oldest = (capture->oldest + step) % capacity;
    }
}

void capture_add(Capture *capture, const char *data, size_t size)
{
    capture->total += size;
    size_t for_head = MIN(size, head_size(capture) - capture->head.size);
    buf_add(&capture->head, data, for_head);
    if (for_head < size)
        add_to_tail(capture, data + for_head, size - for_head);
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length without a character that the end would cut short. */
static size_t whole_prefix(const char *data, size_t size)
{
    size_t start = size;
    while (start > 0 && size - start < MAX_CONTINUATION_BYTES && is_continuation(data[start - 1]))
        start--;
    unsigned char lead = start > 0 ? (unsigned char)data[start - 1] : 0;
    size_t wanted = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    return size - start + 1 < wanted ? start - 1 : size;
}

static void cut(Capture *capture, Buf *tail)
{
    size_t room = capture->limit >= 4 * NOTICE_ROOM ? NOTICE_ROOM / 2 : 0;
    if (capture->head.size > room)
        buf_resize(&capture->head, whole_prefix(capture->head.data, capture->head.size - room));
    size_t skip = MIN(room, tail->size);
    while (skip < MIN(room + MAX_CONTINUATION_BYTES, tail->size) &&
           is_continuation(tail->data[skip]))
        skip++;
    if (skip)
        buf_drop_front(tail, skip);
    if (room)
        buf_printf(&capture->head, "\n[... %" PRIu64 " bytes left out ...]\n",
                   capture->total - capture->head.size - tail->size);
}

/* Drops from the middle, so that `head` and `tail` are as a lower limit would have left them. */
static void shorten(Capture *capture, Buf *tail, size_t limit)
{
    if (capture->head.size > limit / 2)
        buf_resize(&capture->head, limit / 2);
    if (tail->size > limit / 2)
        buf_drop_front(tail, tail->size - limit / 2);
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
    AUTO_BUF Buf tail = {0};
    buf_add(&tail, buf_text(&capture->tail) + capture->oldest,
            capture->tail.size - capture->oldest);
    buf_add(&tail, buf_text(&capture->tail), capture->oldest);
    buf_free(&capture->tail);
    bool truncated = capture->total > capture->head.size + tail.size;
    bool is_needed = capture->must_be_whole && !reader_has_all(capture);
    if (truncated && is_needed)
        shorten(capture, &tail, MAX_EXCERPT);
    if (truncated)
        cut(capture, &tail);
    buf_add(&capture->head, buf_text(&tail), tail.size);
    truncated |= capture->head.failed;

    buf_free(&output->kept);
    *output = (Output){.kept = capture->head,
                       .total = capture->total,
                       .truncated = truncated,
                       .is_lost = truncated && is_needed};
    capture->head = (Buf){0};
    capture_free(capture);
}

void capture_free(Capture *capture)
{
    buf_free(&capture->head);
    buf_free(&capture->tail);
    *capture = (Capture){.limit = capture->limit};
}
