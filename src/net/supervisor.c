#include "net/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/pack.h"
#include "base/vec.h"
#include "net/loopback.h"
#include "net/messages.h"
#include "os/holding.h"
#include "os/process.h"
#include "os/spawn.h"
#include "os/thread.h"
#include "os/wakeup.h"
#include "wire/frame.h"

enum {
    /* A relay that cannot work here is not started for ever. One that was killed is no failure. */
    MAX_FAILURES = 5,
    SHORT_LIFE_US = 1000 * 1000,
    AUTHORITY_MS = 30000,
    MAX_EVENT = 4 * KIB,
    PAUSE_MS = 100, /* after a short life, and again for each failure so far */
};

typedef struct {
    SocketRole role;
    int fd;
    int port; /* inside, for SOCKET_PUBLISHED */
} Socket;

struct Supervisor {
    Buf settings;
    int vault;   /* -1 unless the relay ends TLS */
    int key[2];  /* RELAY_FD_KEY_IN and RELAY_FD_KEY_OUT */
    int door[2]; /* the clients' end and the relay's */
    Wakeup stop;
    pthread_t thread;
    bool has_thread;
    void (*hear)(void *context, const Buf *event);
    void *context;

    /* The thread's, while there is one. */
    int link; /* from the init */
    pid_t pid;
    int channel; /* our end of RELAY_FD_OWNER */
    uint64_t started_us;
    uint64_t deaths;
    int failures;

    pthread_mutex_t lock; /* for these two */
    Buf rules;
    VEC(Socket) sockets;
};

/* One relay's life */

static int greet(Supervisor *supervisor)
{
    AUTO_BUF Buf hello = {0};
    pack_text(&hello, HUTCH_VERSION);
    pack_number(&hello, supervisor->deaths);
    HOLDING(&supervisor->lock);
    return frame_send(supervisor->channel, RELAY_HELLO, &hello, NULL, 0)
               ?: frame_send(supervisor->channel, RELAY_RULES, &supervisor->rules, NULL, 0);
}

static int spawn(Supervisor *supervisor, Error *err)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make the relay's sockets");
    supervisor->channel = ends[0];
    supervisor->started_us = now_us();
    const int fds[RELAY_FD_END] = {-1,
                                   -1,
                                   -1,
                                   ends[1],
                                   supervisor->door[1],
                                   supervisor->vault,
                                   supervisor->key[0],
                                   supervisor->key[1]};
    bool ends_tls = supervisor->vault >= 0;
    const char *const argv[] = {ends_tls ? "hutch-relay-tls" : PROGRAM_RELAY, NULL};
    supervisor->pid =
        program_spawn(argv[0], argv, NULL, fds, ends_tls ? RELAY_FD_END : RELAY_FD_VAULT, err);
    close(ends[1]);
    if (supervisor->pid < 0)
        return -1;
    return greet(supervisor) < 0 ? fail_errno_as(err, "network", "give the relay its rules") : 0;
}

static int send_sockets(Supervisor *supervisor)
{
    if (frame_send(supervisor->channel, RELAY_SETTINGS, &supervisor->settings, NULL, 0) < 0)
        return -1;
    HOLDING(&supervisor->lock);
    vec_each (socket, &supervisor->sockets) {
        AUTO_BUF Buf body = {0};
        pack_number(&body, socket->port);
        if (frame_send(supervisor->channel, socket->role, &body, &socket->fd, 1) < 0)
            return -1;
    }
    return frame_send(supervisor->channel, SOCKETS_DONE, NULL, NULL, 0);
}

/* Fails at the relay's end, and with ETIMEDOUT. */
static int receive_event(const Supervisor *supervisor, uint64_t deadline_us)
{
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(supervisor->channel, &frame, MAX_EVENT, deadline_us) < 0)
        return -1;
    if (frame.head.type == RELAY_EVENT && supervisor->hear)
        supervisor->hear(supervisor->context, &frame.body);
    return 0;
}

/* Returns false if we are told to stop, and true once the relay has ended. */
static bool follow_relay(const Supervisor *supervisor)
{
    while (!(wait_readable(supervisor->channel, supervisor->stop.fd, -1) & WAIT_CANCELLED))
        if (receive_event(supervisor, deadline_in_ms(RELAY_FLUSH_MS)) < 0)
            return true;
    return false;
}

/* Returns its wait status. */
static int end_relay(Supervisor *supervisor)
{
    int status = W_EXITCODE(EXIT_FAILURE, 0);
    if (supervisor->pid > 0) {
        /* Closing would not do: a fork of our caller may hold a copy. */
        shutdown(supervisor->channel, SHUT_WR);
        uint64_t deadline_us = deadline_in_ms(RELAY_FLUSH_MS + 1000);
        while (receive_event(supervisor, deadline_us) == 0 && now_us() < deadline_us)
            continue;
        if (errno != ECONNRESET)
            kill(supervisor->pid, SIGKILL);
        status = process_reap(supervisor->pid);
    }
    supervisor->pid = -1;
    close_fd(&supervisor->channel);
    return status;
}

/* The thread */

static int keep(Supervisor *supervisor, Socket socket)
{
    HOLDING(&supervisor->lock);
    if (socket.fd >= 0 && vec_push(&supervisor->sockets, socket))
        return 0;
    close_fd(&socket.fd);
    return -1;
}

/* What the init has sent counts even after a stop, since a command may have written and exited. */
static int collect_sockets(Supervisor *supervisor)
{
    AUTO_CLOSE int link = take_fd(&supervisor->link);
    for (;;) {
        AUTO_FRAME Frame frame = {0};
        if (!(wait_readable(link, supervisor->stop.fd, -1) & WAIT_READY) ||
            frame_receive(link, &frame, 0, 0) < 0)
            return -1;
        if (frame.head.type == SOCKETS_DONE)
            return 0;
        if (keep(supervisor, (Socket){frame.head.type, frame_take_fd(&frame, 0)}) < 0)
            return -1;
    }
}

/* Returns whether another is to be started. */
static bool bury(Supervisor *supervisor)
{
    bool was_short = now_us() - supervisor->started_us < SHORT_LIFE_US;
    int status = end_relay(supervisor);
    bool has_failed = was_short && WIFEXITED(status) && WEXITSTATUS(status) != RELAY_EXIT_REPLACE;
    supervisor->deaths++;
    supervisor->failures = has_failed ? supervisor->failures + 1 : 0;
    int pause_ms = was_short * PAUSE_MS * (1 + supervisor->failures);
    return supervisor->failures < MAX_FAILURES && !wait_readable(supervisor->stop.fd, -1, pause_ms);
}

/* Without a relay, whoever comes must be refused and not left in a queue. */
static void close_sockets(Supervisor *supervisor)
{
    HOLDING(&supervisor->lock);
    vec_each (socket, &supervisor->sockets) {
        /* A fork of our caller may hold a copy, which must not keep the host's port. */
        if (socket->role == SOCKET_PUBLISHED)
            shutdown(socket->fd, SHUT_RDWR);
        close_fd(&socket->fd);
    }
    vec_free(&supervisor->sockets);
    close_fd(&supervisor->door[1]);
}

static void *supervise(void *context)
{
    Supervisor *supervisor = context;
    Error ignored;
    bool is_ready = true;
    for (bool goes_on = collect_sockets(supervisor) == 0; goes_on;) {
        if (is_ready && send_sockets(supervisor) == 0 && !follow_relay(supervisor))
            break;
        goes_on = bury(supervisor);
        is_ready = goes_on && spawn(supervisor, &ignored) == 0;
    }
    end_relay(supervisor);
    close_sockets(supervisor);
    return NULL;
}

/* For the owner */

Supervisor *supervisor_new(Buf *rules, Error *err)
{
    Supervisor *supervisor = rules->failed ? NULL : malloc(sizeof *supervisor);
    if (!supervisor) {
        fail_memory(err);
        return NULL;
    }
    *supervisor = (Supervisor){.vault = -1,
                               .key = {-1, -1},
                               .door = {-1, -1},
                               .link = -1,
                               .pid = -1,
                               .channel = -1,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .rules = *rules};
    *rules = (Buf){0};
    if (wakeup_open(&supervisor->stop) < 0 || door_make(supervisor->door) < 0) {
        fail_errno(err, "make the relay's sockets");
        supervisor_stop(supervisor);
        return NULL;
    }
    return supervisor;
}

int supervisor_configure(Supervisor *supervisor, Buf *settings, int *link, Error *err)
{
    int ends[2];
    if (settings->failed)
        return fail_memory(err);
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make the relay's sockets");
    supervisor->settings = *settings;
    *settings = (Buf){0};
    supervisor->link = ends[0];
    *link = ends[1];
    return 0;
}

int supervisor_publish(Supervisor *supervisor, int listener, int port, Error *err)
{
    return keep(supervisor, (Socket){SOCKET_PUBLISHED, listener, port}) < 0 ? fail_memory(err) : 0;
}

int supervisor_begin_tls(Supervisor *supervisor, int vault, Error *err)
{
    supervisor->vault = vault;
    if (socket_pair(SOCK_DGRAM, supervisor->key) < 0)
        return fail_errno(err, "make the relay's sockets");
    return spawn(supervisor, err);
}

int supervisor_await_authority(Supervisor *supervisor, Buf *certificate, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(supervisor->channel, &frame, RELAY_MAX_MESSAGE,
                      deadline_in_ms(AUTHORITY_MS)) < 0)
        return fail_errno_as(err, "network", "get the sandbox's authority from the relay");
    *certificate = frame.body;
    frame.body = (Buf){0};
    return 0;
}

int supervisor_start(Supervisor *supervisor, void (*hear)(void *context, const Buf *event),
                     void *context, Error *err)
{
    supervisor->hear = hear;
    supervisor->context = context;
    if (supervisor->pid < 0 && spawn(supervisor, err) < 0)
        return -1;
    if (thread_start(&supervisor->thread, supervise, supervisor) < 0)
        return fail_errno(err, "start a thread to watch the relay");
    supervisor->has_thread = true;
    return 0;
}

void supervisor_wind_down(Supervisor *supervisor)
{
    wakeup_send(&supervisor->stop);
}

void supervisor_stop(Supervisor *supervisor)
{
    if (!supervisor)
        return;
    if (supervisor->has_thread) {
        supervisor_wind_down(supervisor);
        pthread_join(supervisor->thread, NULL);
    } else {
        end_relay(supervisor);
        close_sockets(supervisor);
    }
    close_fd(&supervisor->link);
    close_fd(&supervisor->door[0]);
    wakeup_close(&supervisor->stop);
    close_fd(&supervisor->key[0]);
    close_fd(&supervisor->key[1]);
    buf_free(&supervisor->settings);
    buf_free(&supervisor->rules);
    free(supervisor);
}

int supervisor_door(const Supervisor *supervisor)
{
    return supervisor->door[0];
}

void supervisor_swap_rules(Supervisor *supervisor, Buf *rules)
{
    HOLDING(&supervisor->lock);
    Buf old = supervisor->rules;
    supervisor->rules = *rules;
    *rules = old;
}

void supervisor_prune(Supervisor *supervisor,
                      bool (*is_needed)(const Endpoint *place, const void *context),
                      const void *context)
{
    HOLDING(&supervisor->lock);
    size_t kept = 0;
    vec_each (socket, &supervisor->sockets) {
        Endpoint place;
        if (socket->role == SOCKET_LOOPBACK && loopback_place(socket->fd, &place) == 0 &&
            !is_needed(&place, context))
            close(socket->fd);
        else
            supervisor->sockets.items[kept++] = *socket;
    }
    supervisor->sockets.count = kept;
}
