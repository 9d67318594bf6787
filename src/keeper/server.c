#include "keeper/server.h"

#include <pthread.h>
#include <signal.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "keeper/answer.h"
#include "os/holding.h"
#include "os/resident.h"
#include "os/wakeup.h"
#include "workspace/link.h"

enum {
    IDLE_AFTER_MS = 200,
    SMALL_TICKET = 32 * KIB, /* well within what a socket takes without a reader */
    FIRST_FRAME_MS = 1,      /* a client sends it right after connect() */
};

typedef struct Connection {
    LIST_ENTRY(Connection) link;
    int socket;
    Frame frame;  /* its first, perhaps not whole yet */
    bool waiting; /* for the start, so its own thread sends nothing */
} Connection;

typedef enum {
    STARTING,
    READY,
    FAILED,
} Phase;

static struct {
    const KeeperSite *site;
    int listener;
    int owner;
    Wakeup stop; /* these two are never cleared */
    Wakeup started;

    pthread_mutex_t lock; /* for all below, but the atomic ones can be read without it */
    pthread_cond_t changed;
    /* One thread accepts, and at most one spare waits to take its place; see run_thread. */
    pthread_cond_t slot_freed;
    bool has_acceptor;
    bool has_spare;
    bool is_idle; /* no spare is wanted */
    _Atomic Phase phase;
    bool is_awaited; /* somebody has begun to wait for the start */
    _Atomic bool stopping;
    bool stops_for_failure; /* and not because somebody asked, or nobody waited */
    Error failure;
    json_t *step; /* the latest notice of that kind, for those who come late */
    LIST_HEAD(, Connection) connections;
    size_t count;
    VEC(int) stop_waiters; /* the connections of those who wait for our end */
} server = {.lock = PTHREAD_MUTEX_INITIALIZER,
            .changed = PTHREAD_COND_INITIALIZER,
            .slot_freed = PTHREAD_COND_INITIALIZER};

int server_stop_fd(void)
{
    return server.stop.fd;
}

static void signal_stop(int signal UNUSED)
{
    wakeup_send(&server.stop);
}

/* The socket's name goes first, so that a client who is turned away starts a new keeper. */
static void stop_locked(void)
{
    if (!server.stopping)
        unlinkat(server.site->keeper.store->folder, STORE_SOCKET, 0);
    server.stopping = true;
    pthread_cond_broadcast(&server.changed);
    signal_stop(0);
}

void server_stop(void)
{
    HOLDING(&server.lock);
    stop_locked();
}

/* A client that does not read loses notices, and holds up nobody. */
static void notify(const Connection *connection, const json_t *notice)
{
    if (notice && poll(&(struct pollfd){connection->socket, POLLOUT}, 1, 0) > 0)
        best_effort(link_send(connection->socket, LINK_NOTICE, notice, NULL, 0));
}

void server_announce(json_t *notice)
{
    pthread_mutex_lock(&server.lock);
    /* The client that started us may not have asked yet, and would miss a quick step. */
    while (!server.is_awaited && !server.stopping)
        pthread_cond_wait(&server.changed, &server.lock);
    for (Connection *each = LIST_FIRST(&server.connections); each; each = LIST_NEXT(each, link))
        if (each->waiting)
            notify(each, notice);
    if (json_object_get(notice, "step")) {
        json_decref(server.step);
        server.step = json_incref(notice);
    }
    pthread_mutex_unlock(&server.lock);
    json_decref(notice);
}

void server_ready(const Error *failure)
{
    pthread_mutex_lock(&server.lock);
    json_decref(TAKE(server.step));
    if (failure) {
        server.failure = *failure;
        server.stops_for_failure = !server.stopping;
        stop_locked();
    }
    server.phase =
        failure ? FAILED : READY; /* last, so that FAILED is never seen before the stop */
    pthread_mutex_unlock(&server.lock);
    wakeup_send(&server.started);
}

static int await_start(Connection *connection, Error *err)
{
    pthread_mutex_lock(&server.lock);
    connection->waiting = true;
    server.is_awaited = true;
    pthread_cond_broadcast(&server.changed);
    notify(connection, server.step);
    pthread_mutex_unlock(&server.lock);

    wait_readable(server.started.fd, connection->socket, -1);

    HOLDING(&server.lock);
    connection->waiting = false;
    *err = server.failure;
    if (server.phase == STARTING)
        return fail(err, "cancelled", "the request was cancelled while the workspace started");
    return server.phase == READY ? 0 : -1;
}

/* Silence sends a client to a new keeper, which would fail to start just as we did. */
static void turn_away(const Connection *connection)
{
    HOLDING(&server.lock);
    if (server.stops_for_failure)
        link_send_error(connection->socket, &server.failure);
}

int server_hold(Sandbox *sandbox, Error *err)
{
    int hold = sandbox_hold(sandbox, err);
    if (hold >= 0 || !same(err->code, "sandbox_ended"))
        return hold;
    server_stop();
    return fail_overtaken(err);
}

/* Gives a hold on the sandbox; -1 if the client must ask another keeper, or has been told. */
static int admit(Connection *connection)
{
    bool starting = server.phase == STARTING;
    if (server.stopping) {
        turn_away(connection);
        return -1;
    }

    Error err;
    if (starting && link_send(connection->socket, LINK_QUEUED, NULL, NULL, 0) < 0)
        return -1;
    if (starting && await_start(connection, &err) < 0) {
        link_send_error(connection->socket, &err);
        return -1;
    }
    int hold = server_hold(server.site->keeper.sandbox, &err);
    if (hold < 0 && (starting || !same(err.code, "stopped")))
        link_send_error(connection->socket, &err);
    else if (hold >= 0 && !starting && link_send(connection->socket, LINK_TAKEN, NULL, NULL, 0) < 0)
        close_fd(&hold);
    return hold;
}

static void serve(Connection *connection)
{
    Frame *frame = &connection->frame;
    if (frame_receive(connection->socket, frame, REQUEST_MAX_SIZE, 0) < 0) {
        turn_away(connection);
        return;
    }
    if (frame->head.type == LINK_TICKET) {
        if (server.phase == READY && !server.stopping)
            answer_ticket(server.site, connection->socket, frame);
        return;
    }
    if (frame->head.type == LINK_STOP) {
        HOLDING(&server.lock);
        if (vec_push(&server.stop_waiters, connection->socket))
            connection->socket = -1;
        stop_locked();
        return;
    }
    Error err;
    AUTO_JSON json_t *message = question_read(server.site, frame, &err);
    if (!message) {
        link_send_error(connection->socket, &err);
        return;
    }
    AUTO_CLOSE int hold = admit(connection);
    if (hold >= 0)
        answer_request(server.site, connection->socket, message, frame);
}

static void remove_connection(Connection *connection)
{
    pthread_mutex_lock(&server.lock);
    LIST_REMOVE(connection, link);
    if (--server.count == 0) {
        if (server.phase == STARTING)
            stop_locked();
        pthread_cond_broadcast(&server.changed);
    }
    pthread_mutex_unlock(&server.lock);
    close_fd(&connection->socket);
    frame_clear(&connection->frame);
    free(connection);
}

/* NULL if it has been turned away. */
static Connection *add_connection(int socket)
{
    Connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(socket);
        return NULL;
    }
    pthread_mutex_lock(&server.lock);
    *connection = (Connection){.socket = socket};
    LIST_INSERT_HEAD(&server.connections, connection, link);
    bool stopping = server.stopping;
    bool full = ++server.count > SERVER_MAX_REQUESTS;
    pthread_mutex_unlock(&server.lock);
    if (!stopping && !full)
        return connection;
    Error err;
    fail(&err, "busy", "a workspace serves at most %d requests at once", SERVER_MAX_REQUESTS);
    if (!stopping)
        link_send_error(socket, &err);
    remove_connection(connection);
    return NULL;
}

static void *run_thread(void *first);

static int start_thread(Connection *first, Error *err)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run_thread, first);
    if (errno)
        return fail_errno(err, "start a thread in the keeper");
    pthread_detach(thread);
    return 0;
}

/* False if this thread is not needed. */
static bool become_acceptor(void)
{
    HOLDING(&server.lock);
    if (server.has_acceptor && !server.has_spare) {
        server.has_spare = true;
        while (server.has_acceptor && !server.is_idle)
            pthread_cond_wait(&server.slot_freed, &server.lock);
        server.has_spare = false;
    }
    bool is_vacant = !server.has_acceptor;
    server.has_acceptor = true;
    return is_vacant;
}

/* After a failure the caller is still the acceptor. */
static int find_next_acceptor(Error *err)
{
    HOLDING(&server.lock);
    if (!server.has_spare && start_thread(NULL, err) < 0)
        return -1;
    server.has_acceptor = server.is_idle = false;
    pthread_cond_signal(&server.slot_freed);
    return 0;
}

/* Whether it asks only for a Ticket, or only whether we are alive. The acceptor can answer those at
 * once. */
static bool is_quick(Connection *connection)
{
    int whole = frame_receive_some(connection->socket, &connection->frame, REQUEST_MAX_SIZE);
    if (whole == 0 && wait_readable(connection->socket, -1, FIRST_FRAME_MS))
        whole = frame_receive_some(connection->socket, &connection->frame, REQUEST_MAX_SIZE);
    if (whole < 0)
        return errno == ECONNRESET;
    return whole && connection->frame.head.type == LINK_TICKET && server.phase == READY &&
           sandbox_ticket(server.site->keeper.sandbox)->settings.size <= SMALL_TICKET;
}

/* Returns a connection that needs a thread, once another thread is to accept; else NULL. */
static Connection *accept_one(void)
{
    AUTO_CLOSE int socket = socket_accept(server.listener, 0);
    if (socket < 0 && (errno == EMFILE || errno == ENFILE))
        wait_readable(server.stop.fd, server.owner, 50); /* until some request has ended */
    Connection *connection =
        socket < 0 || link_peer(socket) < 0 ? NULL : add_connection(take_fd(&socket));
    if (!connection)
        return NULL;
    Error err;
    if (is_quick(connection))
        serve(connection);
    else if (find_next_acceptor(&err) == 0)
        return connection;
    else
        link_send_error(connection->socket, &err);
    remove_connection(connection);
    return NULL;
}

/* Whether nothing is being served. The spare thread then ends. */
static bool go_idle(void)
{
    HOLDING(&server.lock);
    server.is_idle = server.count == 0;
    pthread_cond_signal(&server.slot_freed);
    return server.is_idle;
}

/* Returns as accept_one does, or NULL if this thread is to end. */
static Connection *accept_until_request(bool has_served)
{
    struct pollfd watched[] = {
        {server.stop.fd, POLLIN}, {server.owner, POLLIN}, {server.listener, POLLIN}};
    for (int timeout_ms = IDLE_AFTER_MS;;) {
        int ready = poll(watched, COUNT(watched), timeout_ms);
        if (ready > 0 && (watched[0].revents || watched[1].revents))
            break;
        Connection *connection = ready > 0 ? accept_one() : NULL;
        if (connection)
            return connection;
        timeout_ms = IDLE_AFTER_MS;
        Error ignored;
        if (ready != 0)
            continue;
        if (!go_idle()) {
            heap_trim(); /* one long request must not keep what others have freed */
        } else if (has_served && find_next_acceptor(&ignored) == 0) {
            return NULL; /* the stack that requests have used goes with this thread */
        } else {
            resident_shrink();
            timeout_ms = -1;
        }
    }
    server_stop();
    close(server.listener);
    return NULL;
}

/*
 * The thread that accepts a request serves it too, so the client waits for no new thread and no
 * hand-over. It first passes the accepting on to the spare, and afterwards becomes the spare
 * itself.
 */
static void *run_thread(void *first)
{
    Connection *connection = first;
    if (!connection && become_acceptor())
        connection = accept_until_request(false);
    while (connection) {
        serve(connection);
        remove_connection(connection);
        connection = become_acceptor() ? accept_until_request(true) : NULL;
    }
    return NULL;
}

int server_start(const KeeperSite *site, int first, int owner, Error *err)
{
    server.site = site;
    server.owner = owner;
    if (wakeup_open(&server.stop) < 0 || wakeup_open(&server.started) < 0)
        return fail_errno(err, "make a pipe");
    server.listener = link_listen(site->keeper.store);
    if (server.listener < 0)
        return fail_errno_as(err, "state", "make the socket in %s", site->keeper.store->path);

    struct sigaction action = {.sa_handler = signal_stop, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    /* Count this client first. Otherwise a short request could bring the count to zero and cancel
     * the start. */
    Connection *connection = add_connection(first);
    if (connection && start_thread(connection, err) < 0) {
        link_send_error(first, err);
        remove_connection(connection);
    }
    return start_thread(NULL, err);
}

void server_drain(void)
{
    HOLDING(&server.lock);
    for (Connection *each = LIST_FIRST(&server.connections); each; each = LIST_NEXT(each, link))
        shutdown(each->socket, SHUT_RD);
    while (server.count > 0)
        pthread_cond_wait(&server.changed, &server.lock);
}

void server_confirm_stop(void)
{
    HOLDING(&server.lock);
    vec_each (socket, &server.stop_waiters)
        close_fd(socket);
}
