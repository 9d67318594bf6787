#include "mcp/stdio.h"

#include <limits.h>
#include <poll.h>

#include "base/clock.h"
#include "mcp/lines.h"
#include "mcp/outbox.h"
#include "os/resident.h"

enum {
    /* The TypeScript client ends the connection at a message of 10 MiB. */
    MAX_SENT = 10000000,
    /* With this much unwritten, nothing more is taken in until the client reads. */
    MAX_BACKLOG = 32 * MIB,
    /* After the input's end, calls get this long to finish, and as long again once cancelled. */
    GRACE_US = 2000000,
};

/* The first entries of `polled`. The session's descriptors follow. */
enum {
    POLL_OUTPUT,
    POLL_STOP,
    POLL_INPUT,
    POLL_SESSION,
    POLL_MAX = POLL_SESSION + SESSION_MAX_REQUESTS + 1,
};

typedef struct {
    const StdioSetup *streams;
    Session *session;
    Lines lines;
    Outbox outbox;
    size_t written; /* since the outbox was last empty */
    struct pollfd polled[POLL_MAX];
    size_t polled_count;
    uint64_t deadline; /* of the grace, once the input has ended */
    bool winding_down;
    bool finished;
} Server;

static void on_send(void *state, void *origin UNUSED, const json_t *message, bool last UNUSED)
{
    Server *server = state;
    if (!message || outbox_add(&server->outbox, message, MAX_SENT) ||
        json_object_get(message, "method"))
        return;
    AUTO_JSON json_t *refusal =
        rpc_error(json_object_get(message, "id"), RPC_INTERNAL_ERROR,
                  "The answer is larger than the limit of %d bytes; ask for less", MAX_SENT);
    outbox_add(&server->outbox, refusal, MAX_SENT);
}

static void on_watch(void *state, int fd, bool wanted)
{
    Server *server = state;
    if (wanted) {
        server->polled[server->polled_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
        return;
    }
    for (size_t index = POLL_SESSION; index < server->polled_count; index++)
        if (server->polled[index].fd == fd)
            server->polled[index] = server->polled[--server->polled_count];
}

static void on_warn(void *state, const Error *problem)
{
    const Server *server = state;
    server->streams->warn(problem);
}

static void on_line(void *state, json_t *message, const Error *problem, const Buf *line UNUSED)
{
    Server *server = state;
    if (!problem) {
        session_receive(server->session, message, NULL);
        return;
    }
    int code = same(problem->code, "too_large") ? RPC_INVALID_REQUEST : RPC_PARSE_ERROR;
    AUTO_JSON json_t *refusal =
        rpc_error(json_object_get(message, "id"), code, "%s", problem->message);
    outbox_add(&server->outbox, refusal, MAX_SENT);
}

static int read_input(Server *server, Error *err)
{
    char data[64 * KIB];
    ssize_t count = read(server->streams->input, data, sizeof data);
    if (count > 0) {
        lines_feed(&server->lines, data, (size_t)count);
    } else if (count == 0 || errno == ECONNRESET) {
        lines_finish(&server->lines);
        server->polled[POLL_INPUT].fd = -1;
        server->deadline = now_us() + GRACE_US;
    } else if (errno != EINTR && errno != EAGAIN) {
        return fail_errno(err, "read from the MCP client");
    }
    return 0;
}

static void note_written(Server *server, size_t count)
{
    outbox_advance(&server->outbox, count);
    server->written += count;
    if (outbox_size(&server->outbox) > 0)
        return;
    heap_trim_after(server->written);
    server->written = 0;
}

/* Others may share the stream, so it is left blocking; PIPE_BUF bytes fit once it is writable. */
static int write_output(Server *server, Error *err)
{
    Outbox *outbox = &server->outbox;
    if (server->polled[POLL_OUTPUT].revents & (POLLERR | POLLHUP)) {
        server->finished = true;
        return 0;
    }
    ssize_t count = write(server->streams->output, outbox_next(outbox),
                          MIN(outbox_size(outbox), (size_t)PIPE_BUF));
    if (count >= 0)
        note_written(server, (size_t)count);
    else if (errno == EPIPE || errno == ECONNRESET)
        server->finished = true;
    else if (errno != EINTR && errno != EAGAIN)
        return fail_errno(err, "write to the MCP client");
    return 0;
}

/* What is answered is still written, however long the client takes to read it. */
static void approach_end(Server *server)
{
    bool late = now_us() >= server->deadline;
    if (!server->winding_down && (late || !session_is_busy(server->session))) {
        session_wind_down(server->session);
        server->winding_down = true;
        server->deadline = now_us() + GRACE_US;
        late = false;
    }
    if (outbox_size(&server->outbox) == 0 && (late || !session_is_busy(server->session)))
        server->finished = true;
}

static int serve_once(Server *server, Error *err)
{
    struct pollfd *polled = server->polled;
    int tick_ms = server->deadline ? -1 : session_tick(server->session);
    size_t backlog = outbox_size(&server->outbox);
    polled[POLL_OUTPUT].events = backlog > 0 ? POLLOUT : 0;
    for (size_t index = 0; index < server->polled_count; index++)
        polled[index].revents = 0;
    int patience = backlog > 0 && server->winding_down ? -1 : ms_until(server->deadline);
    patience = tick_ms < 0 ? patience : tick_ms;
    if (poll(polled, backlog > MAX_BACKLOG ? POLL_INPUT : server->polled_count, patience) < 0)
        return errno == EINTR ? 0 : fail_errno(err, "wait for the MCP client");

    if (polled[POLL_STOP].revents) {
        server->finished = true;
        return 0;
    }
    if (polled[POLL_OUTPUT].revents && write_output(server, err) < 0)
        return -1;
    /* An entry that moves meanwhile is seen in the next round. */
    for (size_t index = POLL_SESSION; index < server->polled_count; index++)
        if (polled[index].revents)
            session_ready(server->session, polled[index].fd);
    if (polled[POLL_INPUT].revents && read_input(server, err) < 0)
        return -1;
    if (server->deadline)
        approach_end(server);
    return 0;
}

int stdio_serve(const SessionSetup *setup, const StdioSetup *streams, Error *err)
{
    Server server = {
        .streams = streams,
        .lines = {.receive = on_line, .receiver = &server, .limit = RPC_MAX_SIZE},
        .polled = {[POLL_OUTPUT] = {.fd = streams->output},
                   [POLL_STOP] = {.fd = streams->stop, .events = POLLIN},
                   [POLL_INPUT] = {.fd = streams->input, .events = POLLIN}},
        .polled_count = POLL_SESSION,
    };
    Transport transport = {.send = on_send,
                           .watch = on_watch,
                           .warn = on_warn,
                           .state = &server,
                           .takes_requests = true};
    server.session = session_new(setup, &transport);
    int outcome = server.session ? 0 : fail_memory(err);
    while (outcome == 0 && !server.finished)
        outcome = serve_once(&server, err);
    session_free(server.session);
    lines_clear(&server.lines);
    outbox_clear(&server.outbox);
    return outcome;
}
