#include "http/clients.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>

#include "base/clock.h"
#include "http/client_parts.h"
#include "http/metrics.h"

enum {
    ACCEPT_PAUSE_US = 100 * 1000,
};

/* A listener's callback for errors gets no pointer of ours. */
static Clients *accepting;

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
    return !client->is_known ? 1 : client_is_idle(client) ? 2 : 0;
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
    if (!connection || !client_watch(client) || !list_by_fd(client)) {
        client_close(client);
        return;
    }
    Error err;
    if (make_room(clients, &err) < 0)
        client_refuse(client, &err);
    else
        client_await_request(client);
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    Client *client = context;
    if (client->phase == PHASE_NEW)
        adopt(client);
    else if (client->phase == PHASE_RESUMING)
        client_resume(client);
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
    client_continue_soon(client, PHASE_NEW);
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
        if (each->phase != PHASE_NEW && !each->call && (client_is_idle(each) || !each->is_known))
            client_allow_time(each, LAST_CHANCE_US);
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
