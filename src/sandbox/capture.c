#include "sandbox/capture.h"

#include <inttypes.h>

enum {
    /* Room for the line between head and tail. Below a few times that, there is no such line. */
    NOTICE_ROOM = 64,
    MAX_CONTINUATION_BYTES = 3,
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

void capture_finish(Capture *capture, Output *output)
{
    AUTO_BUF Buf tail = {0};
    buf_add(&tail, buf_text(&capture->tail) + capture->oldest,
            capture->tail.size - capture->oldest);
    buf_add(&tail, buf_text(&capture->tail), capture->oldest);
    bool truncated = capture->total > capture->head.size + tail.size;
    if (truncated)
        cut(capture, &tail);
    buf_add(&capture->head, buf_text(&tail), tail.size);

    buf_free(&output->kept);
    *output = (Output){.kept = capture->head, .total = capture->total, .truncated = truncated};
    capture->head = (Buf){0};
    capture_free(capture);
}

void capture_free(Capture *capture)
{
    buf_free(&capture->head);
    buf_free(&capture->tail);
    *capture = (Capture){.limit = capture->limit};
}
