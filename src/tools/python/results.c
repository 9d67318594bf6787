#include "tools/python/results.h"

#include "tools/delegate.h"
#include "tools/python/protocol.h"

void results_free(Results *results)
{
    json_decref(TAKE(results->shown.results));
    json_decref(TAKE(results->shown.exception));
}

static void stream(const Results *results, const char *key, const Buf *json)
{
    const ToolCall *call = results->watch->call;
    if (!(call->flags & CALL_STREAMS) || call->flags & CALL_IS_BRIEF ||
        json->size > RESULTS_MAX_SIZE)
        return;
    Error ignored; /* the reply warns of a malformed one */
    AUTO_JSON json_t *notice = delegate_parse_shown(results->toolbox, key, json, &ignored);
    if (notice)
        call->progress(call->listener, notice);
}

static void keep(Results *results, bool is_exception, const Buf *json)
{
    Shown *shown = &results->shown;
    if (is_exception && json->size <= RESULTS_MAX_SIZE / 8) {
        json_decref(shown->exception);
        shown->exception = json_raw(json);
    } else if (!is_exception && json_array_size(shown->results) < RESULTS_MAX_COUNT &&
               json->size <= RESULTS_MAX_SIZE - results->size) {
        shown->results = shown->results ?: json_array();
        json_array_append_new(shown->results, json_raw(json));
        results->size += json->size;
    } else {
        results->dropped++;
    }
}

bool results_take(Results *results, const Frame *frame, int channel)
{
    bool is_exception = frame->head.type == PYTHON_EXCEPTION;
    size_t text_size = strlen(buf_text(&frame->body));
    if ((!is_exception && frame->head.type != PYTHON_RESULT) || text_size >= frame->body.size)
        return false;
    watch_drain(results->watch);
    if (results->captures)
        capture_add(&results->captures[is_exception], frame->body.data, text_size);
    Buf json = {frame->body.data + text_size + 1, frame->body.size - text_size - 1};
    keep(results, is_exception, &json);
    stream(results, is_exception ? "exception" : "result", &json);
    return frame_send(channel, PYTHON_TAKEN, NULL, NULL, 0) == 0;
}

void results_warn(const Results *results, Result *result)
{
    if (results->dropped == 0)
        return;
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "%zu results are left out: a reply holds %d, of %d MiB together",
               results->dropped, RESULTS_MAX_COUNT, (int)(RESULTS_MAX_SIZE / MIB));
    report_warn(result, buf_text(&text));
}
