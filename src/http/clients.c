#include "http/clients.h"

#include <fcntl.h>
#include <poll.h>

#include <event2/event_struct.h>

#include "http/pool.h"

enum {
    SECOND_US = 1000 * 1000,
    /* Longer than clients keep an idle connection, so that it is they who close it. */
    IDLE_US = 600 * SECOND_US,
    LINGER_US = 5 * SECOND_US,
    /* When draining begins, a request may be on its way. */
    LAST_CHANCE_US = 100 * 1000,
    /* Deadlines that lie this close together are served by one pass over the clients. */
    SWEEP_SLACK_US = 10 * 1000,
};

typedef enum {
    PHASE_IDLE,
    PHASE_REQUEST,   /* from its first line to the end of its reply */
    PHASE_LINGERING, /* libmicrohttpd has closed its descriptor, and `fd` is a copy */
} Phase;

typedef enum {
    SEAT_REGULAR,
    SEAT_SPARE,
    SEAT_NONE, /* it has been dropped, and is about to close */
} Seat;

struct Client {
    Clients *clients;
    struct MHD_Connection *connection;
    int fd;
    struct event watch;
    Phase phase;
    Seat seat;
    HttpCall *call;
    char *raw_query;   /* of the latest request line, or NULL */
    uint64_t since_us; /* when it began to wait for this request */
    uint64_t deadline_us;
    bool is_known;   /* it has shown the token */
    bool has_unread; /* the rest of a request may still be coming */
    bool has_left;
    bool is_suspended;
    TAILQ_ENTRY(Client) link;
};

struct Clients {
    Site *site;
    struct event_base *base;
    TAILQ_HEAD(, Client) all; /* by since_us */
    size_t seated[SEAT_NONE + 1];
    struct event sweep;
    uint64_t sweep_us; /* no deadline is earlier; 0 if there is none */
    atomic_bool is_draining;
};

/* Deadlines */

static void sweep_by(Clients *clients, uint64_t deadline_us)
{
    if (earliest(deadline_us, clients->sweep_us) == clients->sweep_us)
        return;
    clients->sweep_us = deadline_us;
    uint64_t us = deadline_us - MIN(deadline_us, now_us()) + SWEEP_SLACK_US;
    evtimer_add(&clients->sweep,
                (&(struct timeval){(time_t)(us / SECOND_US), (suseconds_t)(us % SECOND_US)}));
}

static uint64_t patience_us(const Client *client)
{
    if (client->clients->is_draining && (client->phase != PHASE_REQUEST || !client->is_known))
        return LAST_CHANCE_US;
    if (client->phase == PHASE_LINGERING)
        return LINGER_US;
    if (client->phase == PHASE_IDLE && client->has_left)
        return LAST_CHANCE_US;
    bool may_rest = client->phase == PHASE_IDLE && client->is_known;
    return may_rest ? IDLE_US : client->clients->site->settings.client_timeout_us;
}

void client_note_progress(Client *client)
{
    client->deadline_us = client->is_suspended ? 0 : now_us() + patience_us(client);
    sweep_by(client->clients, client->deadline_us);
    /* Its epoll is edge-triggered, so libmicrohttpd misses an end that came with the last bytes. */
    if (client->has_left)
        shutdown(client->fd, SHUT_RD); /* another edge */
}

static void await_request(Client *client)
{
    client->phase = PHASE_IDLE;
    client->since_us = now_us();
    TAILQ_INSERT_TAIL(&client->clients->all, client, link);
    client_note_progress(client);
}

/* Closing */

static void note_left(Client *client)
{
    if (client->has_left)
        return;
    client->has_left = true;
    client_note_progress(client);
    if (client->call)
        pool_abandon(client->clients->site->pool, client->call);
    client_resume(client);
}

/* Whichever thread owns the descriptor finds it at its end, and closes it. */
static void drop(Client *client)
{
    shutdown(client->fd, SHUT_RDWR);
    client->clients->seated[client->seat]--;
    client->clients->seated[client->seat = SEAT_NONE]++;
    note_left(client);
}

static void on_sweep(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    Clients *clients = context;
    HOLDING(&clients->site->lock);
    uint64_t now = now_us();
    uint64_t next_us = clients->sweep_us = 0;
    for (Client *each = TAILQ_FIRST(&clients->all); each; each = TAILQ_NEXT(each, link)) {
        if (each->deadline_us && each->deadline_us <= now)
            drop(each);
        else
            next_us = earliest(next_us, each->deadline_us);
    }
    sweep_by(clients, next_us);
}

static void forget(Client *client)
{
    client->clients->seated[client->seat]--;
    TAILQ_REMOVE(&client->clients->all, client, link);
    clients_notify(client->clients);
    free(client->raw_query);
    free(client);
}

static bool is_end(ssize_t count)
{
    return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

/* POLLRDHUP sees a hang-up behind unread data, but only Linux has it. */
static bool has_hung_up(int fd)
{
#ifdef POLLRDHUP
    return poll(&(struct pollfd){fd, POLLRDHUP}, 1, 0) > 0;
#else
    return is_end(recv(fd, &(char){0}, 1, MSG_PEEK));
#endif
}

/* The event is only a hint: it may be of an earlier connection that had the same descriptor. */
static void on_activity(evutil_socket_t fd, short what UNUSED, void *context)
{
    Client *client = context;
    if (!has_hung_up(fd))
        return;
    HOLDING(&client->clients->site->lock);
    note_left(client);
}

static void stop_lingering(Client *client)
{
    event_del(&client->watch);
    HOLDING(&client->clients->site->lock);
    close(client->fd);
    forget(client);
}

static void on_unread(evutil_socket_t fd, short what UNUSED, void *client)
{
    char waste[64 * KIB];
    if (is_end(read(fd, waste, sizeof waste)))
        stop_lingering(client);
}

static bool watch(Client *client, short what, event_callback_fn callback)
{
    return event_assign(&client->watch, client->clients->base, client->fd,
                        (short)(what | EV_READ | EV_PERSIST), callback, client) == 0 &&
           event_add(&client->watch, NULL) == 0;
}

/*
 * Closing a socket that has unread data resets it, and a client that is still sending would lose
 * the refusal. So the rest of its request is read and dropped, for a while.
 */
static void close_or_linger(Client *client)
{
    event_del(&client->watch); /* it waits for a running callback, which may need the lock */
    HOLDING(&client->clients->site->lock);
    bool lingers = client->has_unread && !client->has_left;
    client->fd = lingers ? fcntl(client->fd, F_DUPFD_CLOEXEC, 0) : -1;
    client->phase = PHASE_LINGERING;
    if (client->fd >= 0 && watch(client, 0, on_unread)) {
        client_note_progress(client);
        return;
    }
    close_fd(&client->fd);
    forget(client);
}

/* Accepting */

/* Higher for one that is dropped sooner to make room; 0 for one that never is. */
static int expendability(const Client *client, uint64_t now)
{
    if (client->seat == SEAT_SPARE || client->phase == PHASE_LINGERING ||
        (!client->is_known && now > client->since_us + SECOND_US))
        return 3;
    return !client->is_known ? 1 : client->phase == PHASE_IDLE ? 2 : 0;
}

static bool make_room(Clients *clients, Seat seat, uint64_t most)
{
    if (clients->seated[seat] < most)
        return true;
    uint64_t now = now_us();
    Client *chosen = NULL;
    int highest = 0;
    for (Client *each = TAILQ_FIRST(&clients->all); each; each = TAILQ_NEXT(each, link)) {
        int rank = each->seat == seat ? expendability(each, now) : 0;
        chosen = rank > highest ? each : chosen;
        highest = MAX(highest, rank);
    }
    if (chosen)
        drop(chosen);
    return chosen != NULL;
}

static Client *admit(Clients *clients, struct MHD_Connection *connection)
{
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    HOLDING(&clients->site->lock);
    Client *client = malloc(sizeof *client);
    if (client)
        *client = (Client){.clients = clients, .connection = connection, .fd = fd};
    if (!client || !watch(client, EV_CLOSED | EV_ET, on_activity)) {
        shutdown(fd, SHUT_RDWR);
        free(client);
        return NULL;
    }
    if (!make_room(clients, SEAT_REGULAR, clients->site->settings.max_connections))
        make_room(clients, client->seat = SEAT_SPARE, SPARE_CONNECTIONS);
    clients->seated[client->seat]++;
    await_request(client);
    return client;
}

void clients_on_connection(void *clients, struct MHD_Connection *connection, void **client,
                           enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *client = admit(clients, connection);
    else if (*client)
        close_or_linger(*client);
}

Client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* Requests */

void client_stop_sending(const Client *client)
{
    shutdown(client->fd, SHUT_WR);
}

const char *client_raw_query(const Client *client)
{
    return client->raw_query ?: "";
}

/* A stranger's time runs from the connection's start, however its head trickles in. */
void *clients_on_request_line(void *clients, const char *url, struct MHD_Connection *connection)
{
    HOLDING(&((Clients *)clients)->site->lock);
    Client *client = client_of(connection);
    if (!client)
        return NULL;
    free(client->raw_query);
    client->raw_query = url && strchr(url, '?') ? strdup(strchr(url, '?')) : NULL;
    client->phase = PHASE_REQUEST;
    client->has_unread = true;
    if (client->is_known)
        client_note_progress(client);
    return NULL;
}

int client_begin(Client *client, HttpCall *call, bool has_token, Error *err)
{
    client->call = call;
    call->client = client;
    client->is_known |= has_token;
    client_note_progress(client);
    if (client->seat != SEAT_SPARE)
        return 0;
    fail(err, "busy", "all %llu connections are in use",
         (unsigned long long)client->clients->site->settings.max_connections);
    return with_fix(err, "try again later, or start the server with more --max-connections");
}

void client_end(Client *client)
{
    HttpCall *call = TAKE(client->call);
    call->client = NULL;
    pool_abandon(client->clients->site->pool, call);
    client->has_unread = !call->has_whole_body;
    TAILQ_REMOVE(&client->clients->all, client, link);
    await_request(client);
}

bool client_has_left(const Client *client)
{
    return client->has_left;
}

void client_suspend(Client *client)
{
    if (!client->is_suspended)
        MHD_suspend_connection(client->connection);
    client->is_suspended = true;
    client->deadline_us = 0;
}

void client_stop_clock(Client *client)
{
    client->deadline_us = 0;
}

void client_resume(Client *client)
{
    if (!client || !client->is_suspended)
        return;
    client->is_suspended = false;
    client_note_progress(client);
    MHD_resume_connection(client->connection);
}

/* All of them */

Clients *clients_new(Site *site, struct event_base *base)
{
    Clients *clients = malloc(sizeof *clients);
    if (!clients)
        return NULL;
    *clients = (Clients){.site = site, .base = base};
    TAILQ_INIT(&clients->all);
    evtimer_assign(&clients->sweep, base, on_sweep, clients);
    return clients;
}

void clients_free(Clients *clients)
{
    if (!clients)
        return;
    for (Client *each = TAILQ_FIRST(&clients->all), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        stop_lingering(each);
    }
    event_del(&clients->sweep);
    free(clients);
}

void clients_drain(Clients *clients)
{
    clients->is_draining = true;
    for (Client *each = TAILQ_FIRST(&clients->all); each; each = TAILQ_NEXT(each, link))
        client_note_progress(each);
}

bool clients_are_draining(const Clients *clients)
{
    return clients->is_draining;
}

void clients_drop_all(Clients *clients)
{
    for (Client *each = TAILQ_FIRST(&clients->all); each; each = TAILQ_NEXT(each, link))
        drop(each);
}

void clients_notify(Clients *clients)
{
    if (clients->is_draining)
        event_active(&clients->sweep, EV_TIMEOUT, 0);
}

size_t clients_count(const Clients *clients)
{
    return clients->seated[SEAT_REGULAR];
}

bool clients_are_gone(const Clients *clients)
{
    return TAILQ_EMPTY(&clients->all);
}
