#include "http/clients.h"

#include <sys/socket.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>

#include "base/clock.h"
#include "http/access.h"
#include "http/metrics.h"
#include "http/pool.h"
#include "http/preview.h"
#include "http/problem.h"
#include "policy/quantity.h"

enum {
    SECOND_US = 1000 * 1000,
    /* Longer than clients keep an idle connection, so that it is they who close it. */
    IDLE_US = 600 * SECOND_US,
    /* After a refusal the rest of the body is read and dropped, or the reply would be lost. */
    LINGER_US = 5 * SECOND_US,
    ACCEPT_PAUSE_US = 100 * 1000,
    /* When draining begins, a request may be on its way. */
    LAST_CHANCE_US = 100 * 1000,
    /* Of the requests that follow the one being answered. */
    READ_AHEAD = 64 * KIB,
    /* All bodies in memory together may be as large as this many of the largest. */
    BODIES_AT_ONCE = 32,
};

typedef enum {
    PHASE_NEW,      /* libevent has yet to make a connection of the socket */
    PHASE_RESUMING, /* the next request had arrived before the last reply was out */
    PHASE_HEAD,
    PHASE_BODY,
    PHASE_REPLY,
    PHASE_REFUSED, /* taken away from libevent */
    PHASE_DOOMED,
} Phase;

struct Client {
    Clients *clients;
    struct bufferevent *stream;
    struct evhttp_connection *connection;
    struct event *timer;
    int fd;
    Phase phase;
    uint64_t since_us; /* when it began to wait for this request */
    Preview preview;
    bool is_known;  /* it has shown the token */
    uint64_t share; /* of Clients.bodies */
    Call *call;
    TAILQ_ENTRY(Client) link;
};

struct Clients {
    Site *site;
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *socket; /* NULL once it drains */
    struct event *pause;
    TAILQ_HEAD(, Client) all; /* by since_us */
    size_t count;
    VEC(Client *) by_fd;
    uint64_t bodies; /* the size that has been declared for those in memory */
};

/* A listener's callback for errors gets no pointer of ours. */
static Clients *accepting;

static struct timeval as_timeval(uint64_t us)
{
    return (struct timeval){(time_t)(us / SECOND_US), (suseconds_t)(us % SECOND_US)};
}

static void allow_time(Client *client, uint64_t us)
{
    struct timeval time = as_timeval(us);
    evtimer_add(client->timer, &time);
}

/* For what cannot be done inside a callback of libevent's. */
static void continue_soon(Client *client, Phase phase)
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

static void refuse(Client *client, const Error *err)
{
    AUTO_BUF Buf reply = {0};
    problem_add_reply(&reply, err);
    metrics_count_request(client->clients->site->metrics, NULL, problem_status(err), 0);
    client->phase = PHASE_REFUSED;
    bufferevent_setcb(client->stream, discard, on_refusal_sent, on_refused_gone, client);
    bufferevent_write(client->stream, buf_text(&reply), reply.size);
    bufferevent_enable(client->stream, EV_READ | EV_WRITE);
    allow_time(client, LINGER_US);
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
        allow_time(client, site->settings.client_timeout_us);
    if (!head->is_whole)
        return 0;
    client->phase = PHASE_BODY;
    client->is_known |= head->has_token;
    return admit_body(client, err);
}

/* Without the token, the time is for the whole head, however it trickles in. */
static void await_request(Client *client)
{
    Clients *clients = client->clients;
    client->phase = PHASE_HEAD;
    client->preview = (Preview){0};
    client->since_us = now_us();
    TAILQ_REMOVE(&clients->all, client, link);
    TAILQ_INSERT_TAIL(&clients->all, client, link);
    uint64_t patience_us = client->is_known ? IDLE_US : clients->site->settings.client_timeout_us;
    allow_time(client, clients_are_draining(clients) ? LAST_CHANCE_US : patience_us);
}

static void resume(Client *client)
{
    Error err;
    evtimer_del(client->timer);
    await_request(client);
    if (read_head(client, evbuffer_get_length(bufferevent_get_input(client->stream)), &err) < 0)
        refuse(client, &err);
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
        continue_soon(client, PHASE_DOOMED);
    else if (client->phase == PHASE_RESUMING)
        resume(client);
    else if (client->phase == PHASE_HEAD && read_head(client, change->n_added, &err) < 0)
        refuse(client, &err);
    else if (client->phase == PHASE_BODY && client->preview.has_token)
        allow_time(client, settings->client_timeout_us);
    else if (client->phase == PHASE_REPLY && size > READ_AHEAD)
        bufferevent_disable(client->stream, EV_READ);
}

static bool is_idle(const Client *client)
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
        continue_soon(client, PHASE_DOOMED);
    else if (evbuffer_get_length(bufferevent_get_input(client->stream)) > 0)
        continue_soon(client, PHASE_RESUMING);
    else
        await_request(client);
}

void client_begin(Clients *clients, Call *call)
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

/* Accepting */

static struct evconnlistener *listener_of(const Clients *clients)
{
    return evhttp_bound_socket_get_listener(clients->socket);
}

/* Higher for one that is closed sooner to make room; 0 for one that never is. */
static int expendability(const Client *client, uint64_t now)
{
    if (client->phase == PHASE_NEW)
        return 0;
    if (client->phase >= PHASE_REFUSED || (!client->is_known && now > client->since_us + SECOND_US))
        return 3;
    return !client->is_known ? 1 : is_idle(client) ? 2 : 0;
}

static int make_room(Clients *clients, Error *err)
{
    uint64_t most = clients->site->settings.max_connections;
    if (clients->count <= most)
        return 0;
    uint64_t now = now_us();
    Client *chosen = NULL;
    int highest = 0;
    for (Client *each = TAILQ_FIRST(&clients->all); each; each = TAILQ_NEXT(each, link)) {
        int rank = expendability(each, now);
        chosen = rank > highest ? each : chosen;
        highest = MAX(highest, rank);
    }
    if (chosen) {
        client_close(chosen);
        return 0;
    }
    fail(err, "busy", "all %llu connections are in use", (unsigned long long)most);
    return with_fix(err, "try again later, or start the server with more --max-connections");
}

static bool list_by_fd(Client *client)
{
    Clients *clients = client->clients;
    int fd = bufferevent_getfd(client->stream);
    while (clients->by_fd.count <= (size_t)fd)
        if (!vec_push(&clients->by_fd, NULL))
            return false;
    clients->by_fd.items[client->fd = fd] = client;
    return true;
}

/* This comes before libevent next polls, and so before the first byte is read. */
static void adopt(Client *client)
{
    Clients *clients = client->clients;
    if (clients->socket && !evtimer_pending(clients->pause, NULL))
        evconnlistener_enable(listener_of(clients));
    void *connection = NULL;
    bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
    client->connection = connection;
    if (connection)
        evhttp_connection_set_closecb(connection, on_closed, client);
    if (!connection || !list_by_fd(client) ||
        !evbuffer_add_cb(bufferevent_get_input(client->stream), on_input, client)) {
        client_close(client);
        return;
    }
    struct timeval patience = as_timeval(clients->site->settings.client_timeout_us);
    bufferevent_set_timeouts(client->stream, NULL, &patience);
    Error err;
    if (make_room(clients, &err) < 0)
        refuse(client, &err);
    else
        await_request(client);
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    Client *client = context;
    if (client->phase == PHASE_NEW)
        adopt(client);
    else if (client->phase == PHASE_RESUMING)
        resume(client);
    else
        client_close(client);
}

/* libevent asks for a stream and does not say for which connection, so `adopt` finds that out. */
static struct bufferevent *on_accept(struct event_base *base, void *context)
{
    Clients *clients = context;
    Client *client = calloc(1, sizeof *client);
    struct event *timer = evtimer_new(base, on_timer, client);
    struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!client || !timer || !stream)
        abort(); /* given none, libevent would serve the connection without any of these limits */
    *client = (Client){.clients = clients, .stream = stream, .timer = timer, .fd = -1};
    bufferevent_incref(stream);
    TAILQ_INSERT_TAIL(&clients->all, client, link);
    metrics_set_connections(clients->site->metrics, ++clients->count);
    if (clients->count >= clients->site->settings.max_connections)
        evconnlistener_disable(listener_of(clients));
    continue_soon(client, PHASE_NEW);
    return stream;
}

/* Without a descriptor to spare, the socket would stay readable and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *http UNUSED)
{
    struct timeval time = as_timeval(ACCEPT_PAUSE_US);
    evconnlistener_disable(listener);
    evtimer_add(accepting->pause, &time);
}

static void on_pause_over(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    const Clients *clients = context;
    if (clients->socket)
        evconnlistener_enable(listener_of(clients));
}

/* The whole */

Clients *clients_new(Site *site, struct event_base *base, struct evhttp *http, int socket,
                     Error *err)
{
    Clients *clients = calloc(1, sizeof *clients);
    if (clients) {
        *clients = (Clients){site, base, http, .pause = evtimer_new(base, on_pause_over, clients)};
        TAILQ_INIT(&clients->all);
    }
    if (clients && clients->pause)
        clients->socket = evhttp_accept_socket_with_handle(http, socket);
    if (!clients || !clients->socket) {
        close(socket);
        clients_free(clients);
        fail_memory(err);
        return NULL;
    }
    evhttp_set_bevcb(http, on_accept, clients);
    evhttp_set_max_headers_size(http, HEAD_MAX_SIZE);
    evhttp_set_max_body_size(http, 0);
    evconnlistener_set_error_cb(listener_of(clients), on_accept_error);
    return accepting = clients;
}

void clients_free(Clients *clients)
{
    if (!clients)
        return;
    if (clients->pause)
        event_free(clients->pause);
    vec_free(&clients->by_fd);
    free(clients);
}

void clients_drain(Clients *clients)
{
    if (clients->socket)
        evhttp_del_accept_socket(clients->http, TAKE(clients->socket));
    for (Client *each = TAILQ_FIRST(&clients->all); each; each = TAILQ_NEXT(each, link))
        if (each->phase != PHASE_NEW && !each->call && (is_idle(each) || !each->is_known))
            allow_time(each, LAST_CHANCE_US);
}

bool clients_are_draining(const Clients *clients)
{
    return !clients->socket;
}

void clients_close_all(Clients *clients)
{
    for (Client *each = TAILQ_FIRST(&clients->all), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        client_close(each);
    }
}

size_t clients_count(const Clients *clients)
{
    return clients->count;
}
