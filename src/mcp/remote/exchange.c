#include "mcp/remote/exchange.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/io.h"
#include "mcp/remote/mirror.h"
#include "mcp/rpc.h"

/* If the client has gone, our input ends too. */
void client_tell_text(Buf *line)
{
    buf_putc(line, '\n');
    best_effort(write_all(STDOUT_FILENO, line->data, line->size));
}

void client_tell(json_t *message)
{
    AUTO_BUF Buf text = {0};
    json_add(&text, message, false);
    json_decref(message);
    client_tell_text(&text);
}

Exchange *exchange_add(Bridge *bridge, json_t *message, bool urgent)
{
    Exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        json_decref(message);
        fail_memory(&bridge->failure);
        return NULL;
    }
    Sse events = {.receive = bridge->on_event, .receiver = exchange, .limit = RPC_MAX_SIZE};
    *exchange = (Exchange){{events, bridge->on_open}, .bridge = bridge, .message = message};
    if (message)
        json_add(&exchange->text, message, false);
    if (urgent)
        TAILQ_INSERT_HEAD(&bridge->exchanges, exchange, link);
    else
        TAILQ_INSERT_TAIL(&bridge->exchanges, exchange, link);
    return exchange;
}

void exchange_free(Exchange *exchange)
{
    TAILQ_REMOVE(&exchange->bridge->exchanges, exchange, link);
    transfer_free(&exchange->transfer);
    json_decref(exchange->message);
    buf_free(&exchange->text);
    free(exchange);
}

bool exchange_is(const Exchange *exchange, const char *method)
{
    return rpc_text_is(json_object_get(exchange->message, "method"), method);
}

const json_t *exchange_id(const Exchange *exchange)
{
    return json_object_get(exchange->message, "method") ? json_object_get(exchange->message, "id")
                                                        : NULL;
}

Exchange *exchange_find(const Bridge *bridge, const json_t *id)
{
    Exchange *exchange;
    TAILQ_FOREACH (exchange, &bridge->exchanges, link)
        if (exchange->stage != STAGE_DONE && json_equal(exchange_id(exchange), id))
            return exchange;
    return NULL;
}

Buf *exchange_url(const Exchange *exchange)
{
    Bridge *bridge = exchange->bridge;
    return bridge->is_old && exchange->message ? &bridge->endpoint : &bridge->url;
}

json_t *bridge_headers(const Bridge *bridge)
{
    json_t *headers = json_copy(bridge->headers) ?: json_object();
    json_object_set(headers, "MCP-Protocol-Version", bridge->version);
    if (bridge->session_id.size > 0)
        json_object_set_new(headers, "Mcp-Session-Id", json_string(bridge->session_id.data));
    return headers;
}

void exchange_start(Exchange *exchange)
{
    Bridge *bridge = exchange->bridge;
    bool is_get = !exchange->message || exchange->is_resuming;
    const Buf *last_id = &exchange->transfer.events.last_id;
    AUTO_JSON json_t *headers = bridge_headers(bridge);
    const char *accepted = is_get ? "text/event-stream" : "application/json, text/event-stream";
    json_object_set_new(headers, "Accept", json_string(accepted));
    if (!is_get)
        json_object_set_new(headers, "Content-Type", json_string("application/json"));
    if (is_get && last_id->size > 0)
        json_object_set_new(headers, "Last-Event-ID", json_string(last_id->data));
    if (!is_get && bridge->is_stateless)
        mirror_request(bridge->marks, exchange->message, headers);

    HttpRequest request = {is_get ? "GET" : "POST", buf_text(exchange_url(exchange)), headers,
                           is_get ? NULL : &exchange->text,
                           .only_once = !is_get && exchange_is(exchange, "tools/call")};
    exchange->session = bridge->session_id.size || bridge->endpoint.size ? bridge->session : 0;
    exchange->stage = STAGE_RUNNING;
    exchange->due_us = now_us();
    Error err;
    if (!headers || exchange->text.failed)
        fail_memory(&err);
    else if (transfer_start(&exchange->transfer, bridge->pool, &request, &err) == 0)
        return;
    exchange_fail(exchange, &err);
}

void exchange_start_in(Exchange *exchange, uint64_t pause_us)
{
    exchange->stage = STAGE_DUE;
    exchange->due_us = now_us() + pause_us;
}

static void exchange_drop(Exchange *exchange)
{
    exchange->stage = STAGE_DONE;
    exchange->due_us = 0;
}

static void report(Exchange *exchange, const Error *cause)
{
    const json_t *id = exchange_id(exchange);
    exchange_drop(exchange);
    if (id && !exchange->is_ours) {
        json_t *answer = rpc_error(id, RPC_REMOTE_ERROR, "%s", cause->message);
        if (cause->fix[0])
            json_object_set_new(json_object_get(answer, "error"), "data",
                                json_pack("{so}", "fix", json_text(cause->fix)));
        client_tell(answer);
    } else {
        fprintf(stderr, "%s: %s\n", json_get_text(exchange->message, "method") ?: "listening",
                cause->message);
    }
}

void exchange_fail(Exchange *exchange, const Error *cause)
{
    Bridge *bridge = exchange->bridge;
    if (!exchange->is_ours && (exchange->message || !bridge->is_old)) {
        report(exchange, cause);
        return;
    }
    for (Exchange *each = TAILQ_FIRST(&bridge->exchanges); each; each = TAILQ_NEXT(each, link))
        if (each->stage != STAGE_DONE)
            report(each, bridge->first_refusal.code[0] ? &bridge->first_refusal : cause);
    bridge->is_lost = true;
}

void bridge_greet_again(Bridge *bridge)
{
    Error ended;
    fail(&ended, "remote", "it ended the session before it answered");
    bridge->is_lost = false;
    buf_free(&bridge->session_id);
    buf_free(&bridge->endpoint);
    json_decref(TAKE(bridge->version));
    for (Exchange *each = TAILQ_FIRST(&bridge->exchanges); each; each = TAILQ_NEXT(each, link))
        if (each->stage == STAGE_ACCEPTED)
            report(each, &ended);
        else if (!each->message)
            exchange_drop(each);
    exchange_add(bridge, rpc_notification("notifications/initialized", NULL), true);
    json_t *greeting = json_copy(bridge->greeting);
    json_object_set_new(greeting, "id", json_string("renewal"));
    Exchange *renewal = exchange_add(bridge, greeting, true);
    if (renewal)
        renewal->is_ours = true;
    if (bridge->is_old)
        exchange_add(bridge, NULL, true);
}
