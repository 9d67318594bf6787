#include "mcp/remote/sse.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    /* What a line may have beyond the limit on data: a field's name, and one byte to show excess.
     */
    LINE_SLACK = 16,
};

static void drop_event(Sse *sse)
{
    buf_free(&sse->type);
    buf_free(&sse->data);
    buf_free(&sse->id);
    sse->has_id = sse->too_large = false;
}

static void dispatch(Sse *sse)
{
    if (sse->has_id) {
        buf_free(&sse->last_id);
        buf_add(&sse->last_id, buf_text(&sse->id), sse->id.size);
    }
    SseEvent event = {sse->type.size ? sse->type.data : "message", &sse->data,
                      sse->too_large || sse->data.failed};
    if (event.too_large)
        buf_free(&sse->data);
    bool has_data = sse->data.size > 0;
    if (has_data)
        buf_resize(&sse->data, sse->data.size - 1); /* the last line's break */
    if (has_data || event.too_large)
        sse->receive(sse->receiver, &event);
    drop_event(sse);
}

static void take_field(Sse *sse, const char *name, const char *value, size_t size)
{
    if (same(name, "data")) {
        sse->too_large |= sse->data.size + size > sse->limit;
        if (!sse->too_large) {
            buf_add(&sse->data, value, size);
            buf_putc(&sse->data, '\n');
        }
    } else if (same(name, "event")) {
        buf_free(&sse->type);
        buf_add(&sse->type, value, size);
    } else if (same(name, "id") && strlen(value) == size) {
        /* One that is too long to send back still ends the use of the one before. */
        buf_free(&sse->id);
        buf_add(&sse->id, value, size <= SSE_MAX_ID ? size : 0);
        sse->has_id = true;
    } else if (same(name, "retry") && size > 0 && strspn(value, "0123456789") == size) {
        unsigned long long asked = strtoull(value, NULL, 10);
        sse->retry_ms = (int)MIN(asked, (unsigned long long)SSE_MAX_RETRY_MS);
    }
}

static void end_line(Sse *sse)
{
    Buf *line = &sse->line;
    if (!sse->has_begun && starts_with(buf_text(line), BYTE_ORDER_MARK))
        buf_drop_front(line, strlen(BYTE_ORDER_MARK));
    sse->has_begun = true;
    size_t length = strcspn(buf_text(line), ":");
    if (line->failed) {
        sse->too_large = true;
    } else if (line->size == 0) {
        dispatch(sse);
    } else if (length == line->size) {
        take_field(sse, line->data, "", 0);
    } else if (line->data[length] == ':') {
        size_t start = length + 1 + (line->data[length + 1] == ' ');
        line->data[length] = '\0';
        take_field(sse, line->data, line->data + start, line->size - start);
    }
    buf_free(line);
}

/* A line ends with CR, LF or both, and the two of a pair may come in different pieces. */
void sse_feed(Sse *sse, const char *data, size_t size)
{
    for (const char *end = data + size; data < end;) {
        data += sse->after_cr && *data == '\n';
        const char *stop = data;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        size_t room = sse->limit + SSE_MAX_ID + LINE_SLACK - sse->line.size;
        buf_add(&sse->line, data, MIN((size_t)(stop - data), room));
        sse->after_cr = stop < end && *stop == '\r';
        if (stop == end)
            return;
        end_line(sse);
        data = stop + 1;
    }
}

void sse_restart(Sse *sse)
{
    drop_event(sse);
    buf_free(&sse->line);
    sse->has_begun = sse->after_cr = false;
}

void sse_free(Sse *sse)
{
    sse_restart(sse);
    buf_free(&sse->last_id);
}
