#include "keeper/server.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include "keeper/answer.h"
#include "os/resident.h"
#include "os/wakeup.h"
#include "workspace/link.h"

enum {
    IDLE_AFTER_MS = 200
};

typedef struct Connection {
    struct Connection *next;
    int socket;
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

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    Phase phase;
    bool is_awaited; /* somebody has begun to wait for the start */
    bool stopping;
    bool stops_for_failure; /* and not because somebody asked, or nobody waited */
    Error failure;
    json_t *step; /* the latest notice of that kind, for those who come late */
    Connection *connections;
    size_t count;
    VEC(int) stoppers; /* the connections of those who wait for our end */
} server = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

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
    pthread_mutex_lock(&server.lock);
    stop_locked();
    pthread_mutex_unlock(&server.lock);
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
    for (Connection *each = server.connections; each; each = each->next)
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
    server.phase = failure ? FAILED : READY;
    json_decref(TAKE(server.step));
    if (failure) {
        server.failure = *failure;
        server.stops_for_failure = !server.stopping;
        stop_locked();
    }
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

    pthread_mutex_lock(&server.lock);
    connection->waiting = false;
    Phase phase = server.phase;
    *err = server.failure;
    pthread_mutex_unlock(&server.lock);
    if (phase == STARTING)
        return fail(err, "cancelled", "the request was cancelled while the workspace started");
    return phase == READY ? 0 : -1;
}

/* Silence sends a client to a new keeper, which would fail to start just as we did. */
static void turn_away(const Connection *connection)
{
    pthread_mutex_lock(&server.lock);
    bool has_failed = server.stops_for_failure;
    pthread_mutex_unlock(&server.lock);
    if (has_failed)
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
    pthread_mutex_lock(&server.lock);
    bool stopping = server.stopping;
    bool starting = server.phase == STARTING;
    pthread_mutex_unlock(&server.lock);
    if (stopping) {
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

static json_t *read_question(const Frame *frame, Error *err)
{
    const char *json = buf_text(&frame->body);
    size_t size = strlen(json);
    if (json_check_cost(json, size, err) < 0)
        return NULL;
    AUTO_JSON json_t *message = link_parse(json, size, err);
    if (!message || same(json_get_text(message, "version") ?: "", HUTCH_VERSION))
        return TAKE(message);
    fail(err, "version", "the workspace is kept open by another version of hutch, " HUTCH_VERSION);
    with_fix(err, "hutch stop %s", server.site->keeper.store->name);
    return NULL;
}

static void serve(Connection *connection)
{
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(connection->socket, &frame, REQUEST_MAX_SIZE, 0) < 0) {
        turn_away(connection);
        return;
    }
    if (frame.head.type == LINK_STOP) {
        pthread_mutex_lock(&server.lock);
        if (vec_push(&server.stoppers, connection->socket))
            connection->socket = -1;
        stop_locked();
        pthread_mutex_unlock(&server.lock);
        return;
    }
    Error err;
    AUTO_JSON json_t *message = read_question(&frame, &err);
    if (!message) {
        link_send_error(connection->socket, &err);
        return;
    }
    AUTO_CLOSE int hold = admit(connection);
    if (hold >= 0)
        answer_request(server.site, connection->socket, message, &frame);
}

static void dismiss(Connection *connection)
{
    pthread_mutex_lock(&server.lock);
    Connection **link = &server.connections;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    if (--server.count == 0) {
        if (server.phase == STARTING)
            stop_locked();
        pthread_cond_broadcast(&server.changed);
    }
    pthread_mutex_unlock(&server.lock);
    close_fd(&connection->socket);
    free(connection);
}

static void *connection_thread(void *connection)
{
    serve(connection);
    dismiss(connection);
    return NULL;
}

static int start_thread(void *(*run)(void *), void *context, Error *err)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, context);
    if (errno)
        return fail_errno(err, "start a thread in the keeper");
    pthread_detach(thread);
    return 0;
}

static void welcome(int socket)
{
    Connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(socket);
        return;
    }
    pthread_mutex_lock(&server.lock);
    *connection = (Connection){server.connections, socket};
    server.connections = connection;
    bool stopping = server.stopping;
    bool full = ++server.count > SERVER_MAX_REQUESTS;
    pthread_mutex_unlock(&server.lock);

    Error err;
    if (full)
        fail(&err, "busy", "a workspace serves at most %d requests at once", SERVER_MAX_REQUESTS);
    if (!stopping && !full && start_thread(connection_thread, connection, &err) == 0)
        return;
    if (!stopping)
        link_send_error(socket, &err);
    dismiss(connection);
}

/* Returns how long to wait before the next try: -1 once it is done. */
static int shrink_if_idle(void)
{
    pthread_mutex_lock(&server.lock);
    bool idle = server.count == 0;
    pthread_mutex_unlock(&server.lock);
    if (idle)
        resident_shrink();
    else
        heap_trim(); /* one long request must not keep what others have freed */
    return idle ? -1 : IDLE_AFTER_MS;
}

static void *accept_thread(void *context UNUSED)
{
    struct pollfd watched[] = {
        {server.stop.fd, POLLIN}, {server.owner, POLLIN}, {server.listener, POLLIN}};
    for (int timeout_ms = IDLE_AFTER_MS;;) {
        int ready = poll(watched, 3, timeout_ms);
        if (ready > 0 && (watched[0].revents || watched[1].revents))
            break;
        timeout_ms = ready == 0 ? shrink_if_idle() : IDLE_AFTER_MS;
        if (ready <= 0)
            continue;
        int socket = socket_accept(server.listener, 0);
        if (socket >= 0 && link_peer(socket) >= 0)
            welcome(socket);
        else if (socket >= 0)
            close(socket);
        else if (errno == EMFILE || errno == ENFILE)
            best_effort(poll(watched, 2, 50)); /* until some request has ended */
    }
    server_stop();
    close(server.listener);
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
    /* In this order, lest a passer-by seem to be the last one who waits for the start. */
    welcome(first);
    return start_thread(accept_thread, NULL, err);
}

void server_drain(void)
{
    pthread_mutex_lock(&server.lock);
    for (Connection *each = server.connections; each; each = each->next)
        shutdown(each->socket, SHUT_RD);
    while (server.count > 0)
        pthread_cond_wait(&server.changed, &server.lock);
    pthread_mutex_unlock(&server.lock);
}

void server_say_goodbye(void)
{
    pthread_mutex_lock(&server.lock);
    vec_each (socket, &server.stoppers)
        close_fd(socket);
    pthread_mutex_unlock(&server.lock);
}
