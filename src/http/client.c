/* One connection: how long each of its requests may take, and how much it may have us buffer. */
#include "http/client_parts.h"

#include <sys/socket.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "base/clock.h"
#include "http/access.h"
#include "http/metrics.h"
#include "http/pool.h"
#include "http/problem.h"
#include "policy/quantity.h"

enum {
    /* Longer than clients keep an idle connection, so that it is they who close it. */
    IDLE_US = 600 * SECOND_US,
    /* After a refusal the rest of the body is read and dropped, or the reply would be lost. */
    LINGER_US = 5 * SECOND_US,
    /* Of the requests that follow the one being answered. */
    READ_AHEAD = 64 * KIB,
    /* All bodies in memory together may be as large as this many of the largest. */
    BODIES_AT_ONCE = 32,
};

void client_allow_time(Client *client, uint64_t us)
{
    struct timeval time = as_timeval(us);
    evtimer_add(client->timer, &time);
}

void client_continue_soon(Client *client, Phase phase)
{
    client->phase = phase;
    evtimer_del(client->timer);
    event_active(client->timer, EV_TIMEOUT, 0);
}

/* Closing */

static void give_up_share(Client *client)
{
    client->clients->bodies -= client->share;
    client->share = 0;
}

static void forget(Client *client)
{
    Clients *clients = client->clients;
    if (client->call) {
        client->call->client = NULL;
        pool_cancel(clients->site->pool, client->call);
    }
    if (client->fd >= 0)
        clients->by_fd.items[client->fd] = NULL;
    give_up_share(client);
    TAILQ_REMOVE(&clients->all, client, link);
    metrics_set_connections(clients->site->metrics, --clients->count);
    event_free(client->timer);
    bufferevent_decref(client->stream);
    free(client);
}

static void on_closed(struct evhttp_connection *connection UNUSED, void *client)
{
    forget(client);
}

void client_close(Client *client)
{
    /* evhttp_connection_free would also free a request that a worker still reads. */
    if (client->call)
        bufferevent_trigger_event(client->stream, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
    else if (client->connection)
        evhttp_connection_free(client->connection);
    else
        forget(client);
}

/* Refusing a request that libevent has not read to its end */

static void discard(struct bufferevent *stream, void *unused UNUSED)
{
    struct evbuffer *input = bufferevent_get_input(stream);
    evbuffer_drain(input, evbuffer_get_length(input));
}

static void on_refusal_sent(struct bufferevent *stream, void *client UNUSED)
{
    shutdown(bufferevent_getfd(stream), SHUT_WR);
}

static void on_refused_gone(struct bufferevent *stream UNUSED, short what UNUSED, void *client)
{
    client_close(client);
}

void client_refuse(Client *client, const Error *err)
{
    AUTO_BUF Buf reply = {0};
    problem_add_reply(&reply, err);
    metrics_count_request(client->clients->site->metrics, NULL, problem_status(err), 0);
    client->phase = PHASE_REFUSED;
    bufferevent_setcb(client->stream, discard, on_refusal_sent, on_refused_gone, client);
    bufferevent_write(client->stream, buf_text(&reply), reply.size);
    bufferevent_enable(client->stream, EV_READ | EV_WRITE);
    client_allow_time(client, LINGER_US);
}

/* Reading */

static int admit_body(Client *client, Error *err)
{
    Clients *clients = client->clients;
    const Preview *head = &client->preview;
    uint64_t most = clients->site->settings.max_body;
    uint64_t size = MAX(head->length, head->is_chunked ? most : 0);
    if (size > 0 && !head->has_token)
        return fail_unauthorized(err);
    if (size > most) {
        fail(err, "too_large", "a request's body may have at most %s", size_text(most).text);
        return with_fix(err, "start the server with a larger --max-body");
    }
    if (clients->bodies + size > BODIES_AT_ONCE * most) {
        fail(err, "busy", "the bodies of other requests take up all the memory allowed for them");
        return with_fix(err, "try again later");
    }
    client->share = size;
    clients->bodies += size;
    evhttp_connection_set_max_body_size(client->connection, (ev_ssize_t)size);
    return 0;
}

/* Looks at the last `count` bytes of the input. */
static int read_head(Client *client, size_t count, Error *err)
{
    struct evbuffer *input = bufferevent_get_input(client->stream);
    const Site *site = client->clients->site;
    Preview *head = &client->preview;
    char data[HEAD_MAX_SIZE + 1];
    struct evbuffer_ptr start;
    evbuffer_ptr_set(input, &start, evbuffer_get_length(input) - count, EVBUFFER_PTR_SET);
    ev_ssize_t size = evbuffer_copyout_from(input, &start, data, MIN(count, sizeof data));
    bool was_idle = head->size == 0 && client->is_known;
    preview_feed(head, &site->token, data, (size_t)MAX(size, 0));
    if (head->size > HEAD_MAX_SIZE)
        return fail(err, "head_too_large", "a request's URL and headers may have at most %s",
                    size_text(HEAD_MAX_SIZE).text);
    if (was_idle || head->is_whole)
        client_allow_time(client, site->settings.client_timeout_us);
    if (!head->is_whole)
        return 0;
    client->phase = PHASE_BODY;
    client->is_known |= head->has_token;
    return admit_body(client, err);
}

/* Without the token, the time is for the whole head, however it trickles in. */
void client_await_request(Client *client)
{
    Clients *clients = client->clients;
    client->phase = PHASE_HEAD;
    client->preview = (Preview){0};
    client->since_us = now_us();
    TAILQ_REMOVE(&clients->all, client, link);
    TAILQ_INSERT_TAIL(&clients->all, client, link);
    uint64_t patience_us = client->is_known ? IDLE_US : clients->site->settings.client_timeout_us;
    client_allow_time(client, clients_are_draining(clients) ? LAST_CHANCE_US : patience_us);
}

void client_resume(Client *client)
{
    Error err;
    evtimer_del(client->timer);
    client_await_request(client);
    if (read_head(client, evbuffer_get_length(bufferevent_get_input(client->stream)), &err) < 0)
        client_refuse(client, &err);
}

/* libevent calls this before it looks at the new bytes itself. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    Client *client = context;
    const Settings *settings = &client->clients->site->settings;
    size_t size = evbuffer_get_length(input);
    Error err;
    if (change->n_added == 0 || client->phase >= PHASE_REFUSED)
        return;
    if (size > 2 * READ_AHEAD + (client->is_known ? settings->max_body : 0))
        client_continue_soon(client, PHASE_DOOMED);
    else if (client->phase == PHASE_RESUMING)
        client_resume(client);
    else if (client->phase == PHASE_HEAD && read_head(client, change->n_added, &err) < 0)
        client_refuse(client, &err);
    else if (client->phase == PHASE_BODY && client->preview.has_token)
        client_allow_time(client, settings->client_timeout_us);
    else if (client->phase == PHASE_REPLY && size > READ_AHEAD)
        bufferevent_disable(client->stream, EV_READ);
}

bool client_watch(Client *client)
{
    evhttp_connection_set_closecb(client->connection, on_closed, client);
    struct timeval patience = as_timeval(client->clients->site->settings.client_timeout_us);
    bufferevent_set_timeouts(client->stream, NULL, &patience);
    return evbuffer_add_cb(bufferevent_get_input(client->stream), on_input, client) != NULL;
}

bool client_is_idle(const Client *client)
{
    return client->phase == PHASE_HEAD && client->preview.size == 0;
}

/* Answering */

static void on_replied(struct evhttp_request *request UNUSED, void *context)
{
    Client *client = context;
    give_up_share(client);
    evhttp_connection_set_max_body_size(client->connection, 0);
    if (client->phase == PHASE_DOOMED || clients_are_draining(client->clients))
        client_continue_soon(client, PHASE_DOOMED);
    else if (evbuffer_get_length(bufferevent_get_input(client->stream)) > 0)
        client_continue_soon(client, PHASE_RESUMING);
    else
        client_await_request(client);
}

void client_begin(Clients *clients, HttpCall *call)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(call->request);
    struct bufferevent *stream = evhttp_connection_get_bufferevent(connection);
    Client *client = clients->by_fd.items[bufferevent_getfd(stream)];
    client->call = call;
    call->client = client;
    evhttp_request_set_on_complete_cb(call->request, on_replied, client);
    if (client->phase != PHASE_DOOMED) {
        client->phase = PHASE_REPLY;
        evtimer_del(client->timer);
    }
    /* libevent has stopped reading, and so would not notice that the client has gone. */
    bufferevent_event_cb on_event;
    bufferevent_getcb(stream, NULL, NULL, &on_event, NULL);
    bufferevent_setcb(stream, NULL, NULL, on_event, connection);
    bufferevent_enable(stream, EV_READ);
}

void client_let_go(Client *client)
{
    client->call = NULL;
}
