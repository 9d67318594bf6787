#include "mcp/remote/bridge.h"

#include <poll.h>

#include "base/clock.h"
#include "mcp/remote/replies.h"
#include "mcp/rpc.h"

enum {
    GOODBYE_US = 400 * 1000, /* the gateway waits a little longer than this for us to end */
    LONGEST_WAIT_MS = 3600 * 1000,
};

/* From the client */

/* Returns whether the server must be told as well. */
static bool cancel(Bridge *bridge, const json_t *id)
{
    Exchange *request = exchange_find(bridge, id);
    if (!request)
        return false;
    bool was_sent = request->stage != STAGE_DUE || request->is_resuming;
    exchange_free(request);
    return was_sent && !bridge->is_stateless;
}

void bridge_send(Bridge *bridge, json_t *message)
{
    const json_t *method = json_object_get(message, "method");
    const json_t *params = json_object_get(message, "params");
    json_t *version = json_object_get(json_object_get(params, "_meta"), META_VERSION);
    if (version) {
        bridge->is_stateless = true;
        json_decref(bridge->version);
        bridge->version = json_incref(version);
    }
    if (rpc_text_is(method, "initialize")) {
        json_decref(bridge->greeting);
        bridge->greeting = json_incref(message);
    }
    if (bridge->is_lost && !(method && json_object_get(message, "id")))
        return;
    if (bridge->is_lost)
        bridge_greet_again(bridge);
    if (!rpc_text_is(method, "notifications/cancelled") ||
        cancel(bridge, json_object_get(params, "requestId")))
        exchange_add(bridge, json_incref(message), false);
}

/* The loop */

/* Requests that come after it must wait for it, since connections keep no order. */
static bool is_handshake(const Exchange *exchange)
{
    if (exchange->stage == STAGE_DONE)
        return false;
    if (!exchange->message)
        return exchange->bridge->is_old && exchange->bridge->endpoint.size == 0;
    return exchange_is(exchange, "initialize") ||
           exchange_is(exchange, "notifications/initialized");
}

static void retire(Exchange *exchange)
{
    Bridge *bridge = exchange->bridge;
    if (exchange_is(exchange, "notifications/initialized") && !bridge->is_old && !bridge->is_lost)
        exchange_add(bridge, NULL, false);
    exchange_free(exchange);
}

/* Starts and frees what is due. Returns when to do that again, or 0. */
static uint64_t advance(Bridge *bridge)
{
    uint64_t again = 0;
    bool is_held = false;
    for (Exchange *next, *exchange = TAILQ_FIRST(&bridge->exchanges); exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        bool is_answer = exchange->message && !json_object_get(exchange->message, "method");
        bool waits = exchange->stage == STAGE_DONE ||
                     (exchange->stage == STAGE_DUE && (!is_held || is_answer));
        is_held |= is_handshake(exchange);
        if (!waits)
            continue;
        /* Either step can leave more to do at once. */
        again = earliest(again, MAX(exchange->due_us, 1));
        if (now_us() < exchange->due_us)
            continue;
        if (exchange->stage == STAGE_DONE)
            retire(exchange);
        else
            exchange_start(exchange);
    }
    return again;
}

static void move_bytes(Bridge *bridge)
{
    int running;
    Error broken;
    if (curl_multi_perform(bridge->pool, &running) != CURLM_OK)
        fail_memory(&bridge->failure);
    for (Transfer *ended; (ended = transfer_next_ended(bridge->pool, &broken));)
        replies_on_end((Exchange *)ended, &broken);
}

int bridge_run(Bridge *bridge, int input, Error *err)
{
    struct curl_waitfd watched = {.fd = input, .events = CURL_WAIT_POLLIN};
    while (!bridge->failure.code[0] && !watched.revents) {
        uint64_t again = advance(bridge);
        if (curl_multi_poll(bridge->pool, &watched, 1, again ? ms_until(again) : LONGEST_WAIT_MS,
                            NULL) != CURLM_OK)
            fail_errno(&bridge->failure, "wait for the server");
        move_bytes(bridge);
        /* libcurl does not report a pipe that has hung up. */
        watched.revents = (short)(poll(&(struct pollfd){input, POLLIN}, 1, 0) > 0);
    }
    *err = bridge->failure;
    return err->code[0] ? -1 : 0;
}

/* The beginning and the end */

Bridge *bridge_new(const json_t *settings, Error *err)
{
    Bridge *bridge = malloc(sizeof *bridge);
    if (!bridge) {
        fail_memory(err);
        return NULL;
    }
    *bridge = (Bridge){
        .pool = curl_multi_init(),
        .on_event = replies_on_event,
        .on_open = replies_on_open,
        .headers = json_incref(json_object_get(settings, "headers")),
        .hidden = json_incref(json_object_get(settings, "hidden")),
        .is_old = rpc_text_is(json_object_get(settings, "transport"), "sse"),
        .marks = json_object(),
    };
    TAILQ_INIT(&bridge->exchanges);
    buf_puts(&bridge->url, json_get_text(settings, "url") ?: "");
    if (bridge->pool && bridge->marks && !bridge->url.failed &&
        (!bridge->is_old || exchange_add(bridge, NULL, true)))
        return bridge;
    bridge_free(bridge);
    fail_memory(err);
    return NULL;
}

static void ignore_open(void *receiver UNUSED)
{
}

static void ignore_event(void *receiver UNUSED, const SseEvent *event UNUSED)
{
}

static void end_session(Bridge *bridge)
{
    Error ignored;
    AUTO_JSON json_t *headers = bridge_headers(bridge);
    CLEANUP(transfer_free) Transfer transfer = {{ignore_event, .limit = KIB}, ignore_open};
    HttpRequest request = {"DELETE", buf_text(&bridge->url), headers};
    uint64_t deadline = now_us() + GOODBYE_US;
    int running = transfer_start(&transfer, bridge->pool, &request, &ignored) == 0;
    while (running && now_us() < deadline &&
           curl_multi_poll(bridge->pool, NULL, 0, ms_until(deadline), NULL) == CURLM_OK)
        curl_multi_perform(bridge->pool, &running);
}

void bridge_free(Bridge *bridge)
{
    if (!bridge)
        return;
    for (Exchange *next, *exchange = TAILQ_FIRST(&bridge->exchanges); exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        exchange_free(exchange);
    }
    if (bridge->session_id.size > 0)
        end_session(bridge);
    curl_multi_cleanup(bridge->pool);
    buf_free(&bridge->url);
    buf_free(&bridge->endpoint);
    buf_free(&bridge->session_id);
    json_decref(bridge->headers);
    json_decref(bridge->hidden);
    json_decref(bridge->greeting);
    json_decref(bridge->version);
    json_decref(bridge->marks);
    free(bridge);
}
