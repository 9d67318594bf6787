#include "mcp/remote/replies.h"

#include <stdio.h>

#include "base/clock.h"
#include "mcp/lines.h"
#include "mcp/remote/mirror.h"
#include "mcp/revision.h"
#include "mcp/rpc.h"

enum {
    MAX_REDIRECTS = 5,
    MAX_RESUMES = 5, /* that fail in a row */
    FIRST_PAUSE_US = 100 * 1000,
    MAX_DOUBLINGS = 9,            /* of the pause, to 51 s */
    STEADY_US = 10 * 1000 * 1000, /* a stream that lasted this long has not failed */
    LINGER_US = 2 * 1000 * 1000,  /* for a stream to end by itself, which keeps its connection */
    BODY_IN_ERROR = 200,
    LONG_MESSAGE = 4096,
    SHORTEST_KEY = 8, /* a shorter one could be any word of a reply */
};

static void finish(Exchange *exchange)
{
    exchange->stage = STAGE_DONE;
    exchange->due_us = exchange->transfer.curl ? now_us() + LINGER_US : 0;
}

/* Its stream carries notices for as long as we run. */
static bool is_listener(const Exchange *exchange)
{
    return !exchange->message || exchange_is(exchange, "subscriptions/listen");
}

/* For when a notice may have been missed. It costs the client a listing. */
static void say_tools_changed(void)
{
    client_tell(rpc_notification("notifications/tools/list_changed", NULL));
}

/* Messages */

/* The relay takes out the keys that it puts in. These are the others, such as one in the URL. */
static void hide_keys(const Bridge *bridge, Buf *text)
{
    for (size_t index = 0; text->data && index < json_array_size(bridge->hidden); index++) {
        const char *key = json_string_value(json_array_get(bridge->hidden, index)) ?: "";
        size_t length = strlen(key);
        char *end = text->data + text->size;
        for (char *at = text->data;
             length >= SHORTEST_KEY && (at = memmem(at, (size_t)(end - at), key, length));)
            at = (char *)memset(at, '*', length) + length;
    }
}

/* Returns whether the answer was changed. */
static bool learn_from(const Exchange *request, json_t *result)
{
    Bridge *bridge = request->bridge;
    json_t *version = json_object_get(result, "protocolVersion");
    if (exchange_is(request, "initialize") && revision_find(version, false)) {
        json_decref(bridge->version);
        bridge->version = json_incref(version);
    }
    if (!bridge->is_stateless || !exchange_is(request, "tools/list"))
        return false;
    AUTO_BUF Buf notes = {0};
    mirror_learn(bridge->marks, json_object_get(result, "tools"), &notes);
    fputs(buf_text(&notes), stderr);
    return notes.size > 0;
}

static void end_renewal(Exchange *renewal, const json_t *result)
{
    Error err;
    fail(&err, "remote", "it ended the session, and refuses a new one");
    if (result)
        say_tools_changed();
    else
        exchange_fail(renewal, &err);
}

/* `text` is the message as it came, or NULL. */
static void take_message(Bridge *bridge, json_t *message, Buf *text)
{
    if (!json_object_get(message, "method")) {
        Exchange *request = exchange_find(bridge, json_object_get(message, "id"));
        json_t *result = json_object_get(message, "result");
        if (!request)
            return;
        finish(request);
        if (learn_from(request, result))
            text = NULL;
        if (request->is_ours) {
            end_renewal(request, result);
            return;
        }
    }
    if (text)
        client_tell_text(text);
    else
        client_tell(json_incref(message));
}

static void keep_outline(void *outline, json_t *message, const Error *problem UNUSED,
                         const Buf *line UNUSED)
{
    *(json_t **)outline = json_incref(message);
}

/* Of a tool's answer we need only the id, and a long one is slow to parse. NULL for any other. */
static json_t *outline_of_answer(const Bridge *bridge, const Buf *line)
{
    AUTO_JSON json_t *outline = NULL;
    Lines lines = {.receive = keep_outline, .receiver = (void *)&outline, .limit = 0};
    lines_feed(&lines, line->data, line->size);
    lines_finish(&lines);
    const Exchange *request = exchange_find(bridge, json_object_get(outline, "id"));
    return request && exchange_is(request, "tools/call") ? TAKE(outline) : NULL;
}

static int take_text(Bridge *bridge, Buf *text, Error *err)
{
    hide_keys(bridge, text);
    /* In valid JSON a line break can only be white space. */
    for (size_t at = 0; at < text->size; at++)
        if (text->data[at] == '\n' || text->data[at] == '\r')
            text->data[at] = ' ';
    AUTO_JSON json_t *value = text->size > LONG_MESSAGE ? outline_of_answer(bridge, text) : NULL;
    value = value ?: rpc_parse(buf_text(text), text->size, err);
    if (json_is_object(value))
        take_message(bridge, value, text);
    for (size_t index = 0; index < json_array_size(value); index++)
        take_message(bridge, json_array_get(value, index), NULL);
    return value ? 0 : -1;
}

void replies_on_open(void *context)
{
    Exchange *exchange = context;
    Bridge *bridge = exchange->bridge;
    const Transfer *transfer = &exchange->transfer;
    if (exchange_is(exchange, "initialize") && transfer->session.size > 0 && !bridge->is_old) {
        buf_free(&bridge->session_id);
        buf_puts(&bridge->session_id, transfer->session.data);
        bridge->session++;
    }
    if (exchange->message || transfer->is_stream)
        bridge->first_refusal = (Error){0};
    if (exchange->message && !exchange_id(exchange))
        finish(exchange);
    if (is_listener(exchange) && transfer->is_stream && exchange->failures > 0 &&
        transfer->events.last_id.size == 0)
        say_tools_changed();
}

static int take_endpoint(Bridge *bridge, const Buf *reference, Error *err)
{
    AUTO_BUF Buf url = {0};
    buf_puts(&url, buf_text(&bridge->url));
    if (url_follow(&url, buf_text(reference), err) < 0)
        return -1;
    buf_free(&bridge->endpoint);
    buf_puts(&bridge->endpoint, url.data);
    bridge->session++;
    return 0;
}

void replies_on_event(void *context, const SseEvent *event)
{
    Exchange *exchange = context;
    Bridge *bridge = exchange->bridge;
    Error err;
    int outcome = 0;
    if (event->too_large)
        outcome = fail(&err, "too_large", "the message is larger than the limit of %d bytes",
                       RPC_MAX_SIZE);
    else if (same(event->type, "endpoint") && bridge->is_old && !bridge->is_lost)
        outcome = take_endpoint(bridge, event->data, &err);
    else if (same(event->type, "message") && event->data->size > 0)
        outcome = take_text(bridge, event->data, &err);
    if (outcome == 0 || exchange->stage == STAGE_DONE)
        return;
    /* Text that is no message is passed over, as on stdio. Anything else may have been an answer.
     */
    if (same(err.code, "malformed") || (is_listener(exchange) && !bridge->is_old))
        fprintf(stderr, "%s\n", err.message);
    else
        exchange_fail(exchange, &err);
}

/* Streams that end too soon */

static void try_again(Exchange *exchange)
{
    uint64_t asked_us = (uint64_t)exchange->transfer.events.retry_ms * 1000;
    uint64_t ours_us = (uint64_t)FIRST_PAUSE_US << MIN(exchange->failures, MAX_DOUBLINGS);
    exchange->failures++;
    exchange_start_in(exchange, MAX(asked_us, ours_us));
}

/* A call is never sent twice, since it may have had effects. With an event's id it can go on. */
static void resume_or_fail(Exchange *exchange, const Error *cause)
{
    const Transfer *transfer = &exchange->transfer;
    if (transfer->is_stream)
        exchange->failures = 0;
    exchange->is_resuming = transfer->events.last_id.size > 0 && !exchange->bridge->is_stateless;
    if (exchange->is_resuming && exchange->failures < MAX_RESUMES)
        try_again(exchange);
    else
        exchange_fail(exchange, cause);
}

/* For a failure that may pass. */
static void take_break(Exchange *exchange, const Error *cause)
{
    Bridge *bridge = exchange->bridge;
    if (bridge->is_old && !exchange->message) {
        exchange_fail(exchange, cause);
    } else if (is_listener(exchange)) {
        if (now_us() - exchange->due_us > STEADY_US)
            exchange->failures = 0;
        try_again(exchange);
    } else {
        resume_or_fail(exchange, cause);
    }
}

/* Refusals */

static void describe_status(const Exchange *exchange, Error *err)
{
    const Transfer *transfer = &exchange->transfer;
    const char *body = buf_text(&transfer->body);
    body += strspn(body, " \t\r\n");
    int length = body[0] == '<' ? 0 : (int)MIN(strcspn(body, "\r\n"), (size_t)BODY_IN_ERROR);
    fail(err, "remote", "it answered with HTTP status %ld%s%.*s", transfer->status,
         length ? ": " : "", length, body);
    if (transfer->status == 401 && json_object_size(exchange->bridge->headers) > 0)
        with_fix(err, "check the key in its \"headers\", which may have expired");
    else if (transfer->status == 401)
        with_fix(err, "give it a key, like \"headers\": {\"Authorization\": \"Bearer ${TOKEN}\"}; "
                      "hutch does not sign in with OAuth");
    else if ((transfer->status == 404 || transfer->status == 405) && !exchange->bridge->version)
        with_fix(err, "check the path in its \"url\", which often ends in /mcp or /sse");
}

/* The specification says 404, and servers that were built from older examples say 400. */
static bool has_lost_session(const Exchange *exchange)
{
    const Transfer *transfer = &exchange->transfer;
    return transfer->status == 404 ||
           (transfer->status == 400 && strcasestr(buf_text(&transfer->body), "session"));
}

/* The server has not acted on the request, so that is sent again after a new handshake. */
static void renew_session(Exchange *exchange)
{
    Bridge *bridge = exchange->bridge;
    exchange->was_renewed = true;
    exchange_start_in(exchange, 0);
    if (exchange->session == bridge->session && (bridge->session_id.size || bridge->endpoint.size))
        bridge_greet_again(bridge);
}

/* A URL does not say which transport it has, and configurations often name the wrong one. */
static bool try_other_transport(Exchange *exchange, const Error *refusal)
{
    Bridge *bridge = exchange->bridge;
    long status = exchange->transfer.status;
    bool is_first = bridge->is_old ? !exchange->message : exchange_is(exchange, "initialize");
    if (!is_first || exchange->is_ours || bridge->session > 0 || bridge->first_refusal.code[0] ||
        (status != 400 && status != 404 && status != 405 && status != 406))
        return false;
    bridge->first_refusal = *refusal;
    bridge->is_old = !bridge->is_old;
    if (bridge->is_old) {
        exchange_start_in(exchange, 0);
        exchange_add(bridge, NULL, true);
    } else {
        finish(exchange);
    }
    return true;
}

/* An error of JSON-RPC is the server's answer, even where it lacks the request's id. */
static bool take_rpc_error(Exchange *exchange)
{
    Error ignored;
    const Transfer *transfer = &exchange->transfer;
    AUTO_JSON json_t *body = rpc_parse(buf_text(&transfer->body), transfer->body.size, &ignored);
    if (!exchange_id(exchange) || transfer->status == 401 || transfer->status == 403 ||
        !json_object_get(body, "jsonrpc") || !json_is_object(json_object_get(body, "error")))
        return false;
    json_object_set(body, "id", (json_t *)exchange_id(exchange));
    take_message(exchange->bridge, body, NULL);
    return exchange->stage == STAGE_DONE;
}

static void take_refusal(Exchange *exchange)
{
    Bridge *bridge = exchange->bridge;
    long status = exchange->transfer.status;
    Error cause;
    hide_keys(bridge, &exchange->transfer.body);
    describe_status(exchange, &cause);
    bool is_passing = status >= 500 || status == 408 || status == 409 || status == 429;
    if (exchange->session && exchange_id(exchange) && !exchange_is(exchange, "initialize") &&
        !exchange->is_resuming && !exchange->was_renewed && has_lost_session(exchange))
        renew_session(exchange);
    else if (is_passing && (is_listener(exchange) || exchange->is_resuming))
        take_break(exchange, &cause);
    else if (take_rpc_error(exchange) || try_other_transport(exchange, &cause))
        return;
    else if (!exchange->message && !bridge->is_old && status == 405)
        finish(exchange); /* it has no stream to offer */
    else
        exchange_fail(exchange, &cause);
}

/* Whole replies */

static void take_redirection(Exchange *exchange, const char *target)
{
    Error err;
    if (++exchange->redirects > MAX_REDIRECTS) {
        fail(&err, "remote", "it redirects more than %d times", MAX_REDIRECTS);
    } else if (url_follow(exchange_url(exchange), target, &err) == 0) {
        exchange_start_in(exchange, 0);
        return;
    }
    exchange_fail(exchange, &err);
}

static void take_body(Exchange *exchange)
{
    Bridge *bridge = exchange->bridge;
    Transfer *transfer = &exchange->transfer;
    Error err;
    if (bridge->is_old && !exchange->message) {
        fail(&err, "remote", "its reply is no stream of events");
        take_break(exchange, &err);
        return;
    }
    if (!exchange_id(exchange)) {
        finish(exchange);
        return;
    }
    bool is_json = take_text(bridge, &transfer->body, &err) == 0;
    if (exchange->stage == STAGE_DONE)
        return;
    if (bridge->is_old || transfer->status == 202) {
        exchange->stage = STAGE_ACCEPTED;
        return;
    }
    if (is_json || same(err.code, "malformed"))
        fail(&err, "remote", "its reply is no answer of an MCP server");
    if (!bridge->version)
        with_fix(&err, "check its \"url\"");
    exchange_fail(exchange, &err);
}

void replies_on_end(Exchange *exchange, const Error *broken)
{
    Transfer *transfer = &exchange->transfer;
    const char *target = transfer->status == 303 ? NULL : transfer_redirection(transfer);
    AUTO_FREE char *redirection = target ? strdup(target) : NULL;
    transfer_stop(transfer);
    exchange->redirects *= redirection != NULL;
    Error closed;
    fail(&closed, "remote", "it closed its stream of events");
    if (exchange->stage == STAGE_DONE)
        finish(exchange);
    else if (broken->code[0] || transfer->is_stream)
        take_break(exchange, broken->code[0] ? broken : &closed);
    else if (redirection)
        take_redirection(exchange, redirection);
    else if (transfer->status / 100 == 2)
        take_body(exchange);
    else
        take_refusal(exchange);
}
