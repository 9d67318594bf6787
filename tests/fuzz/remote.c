/* What a remote MCP server sends to hutch-remote. */
#include "fuzz.h"

#include "mcp/gateway/address.h"
#include "mcp/remote/mirror.h"
#include "mcp/remote/sse.h"

enum {
    LIMIT = 64
};

static void note_event(void *log, const SseEvent *event)
{
    INSIST(event->data->size <= LIMIT);
    buf_printf(log, "%s %d %zu ", event->type, event->too_large, event->data->size);
    buf_add(log, buf_text(event->data), event->data->size);
}

static Buf read_events(const Buf *input, size_t piece)
{
    Buf log = {0};
    Sse sse = {note_event, &log, LIMIT};
    for (size_t at = 0; at < input->size; at += piece)
        sse_feed(&sse, input->data + at, MIN(piece, input->size - at));
    /* It goes back in a header. */
    INSIST(sse.last_id.size <= SSE_MAX_ID);
    INSIST(strcspn(buf_text(&sse.last_id), "\r\n") == sse.last_id.size);
    INSIST(sse.retry_ms >= 0 && sse.retry_ms <= SSE_MAX_RETRY_MS);
    buf_printf(&log, "%s %d", buf_text(&sse.last_id), sse.retry_ms);
    sse_free(&sse);
    return log;
}

/* The way in which a stream is cut changes no event. */
TARGET(sse)
{
    AUTO_BUF Buf whole = read_events(input, input->size);
    for (size_t piece = 1; piece <= 3; piece++) {
        AUTO_BUF Buf cut = read_events(input, piece);
        INSIST(buf_equal(&whole, &cut));
    }
}

/* {"tools", "request"}: neither a schema nor an argument can make a header of its own. */
TARGET(mirror)
{
    Error err;
    AUTO_JSON json_t *given = input_json(input);
    AUTO_JSON json_t *marks = json_object();
    AUTO_JSON json_t *headers = json_object();
    AUTO_BUF Buf notes = {0};
    mirror_learn(marks, json_object_get(given, "tools"), &notes);
    mirror_request(marks, json_object_get(given, "request"), headers);
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value) {
        INSIST(starts_with(name, "Mcp-") && header_is_name(name));
        INSIST(json_is_text(value) && header_check_value(json_string_value(value), &err) == 0);
    }
}
