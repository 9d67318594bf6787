#include "workspace/request.h"

#include <poll.h>
#include <sys/socket.h>

#include "backend/cgroup/home.h"
#include "base/clock.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/spawn.h"
#include "workspace/environment.h"
#include "workspace/handle.h"
#include "workspace/link.h"

enum {
    /* A try is lost only to a keeper that is ending, or that lost the race to start. */
    MAX_TRIES = 20,
    TRY_AGAIN = 1,
};

struct hutch_request {
    int socket;
    pid_t asker;
    Frame frame; /* the one that is arriving, or the answer */
    bool ended;
};

static int send_boot(int socket, const Handle *handle, const json_t *record, Error *err)
{
    AUTO_JSON json_t *boot =
        json_pack("{so}", "credentials", environment_credentials(record, &handle->credentials));
    if (!boot)
        return fail_memory(err);
    AUTO_CLOSE int owner = handle->owner ? process_watch_token(handle->owner) : -1;
    if (handle->owner && owner < 0)
        return fail_errno(err, "watch the process that owns the workspace");
    /* If the keeper has ended, its last words are read with the next frame. */
    if (link_send(socket, LINK_BOOT, boot, &owner, owner >= 0) < 0 && errno != EPIPE &&
        errno != ECONNRESET)
        return fail_errno(err, "send a message to the new keeper");
    return 0;
}

/* Returns a connection to the new keeper, which has left our family by then. */
static int spawn_keeper(const Handle *handle, const Store *store, Error *err)
{
    AUTO_JSON json_t *record = record_read(store, err);
    if (!record)
        return -1;
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    AUTO_VEC Strings environment = {0};
    environment_for_keeper(&environment);
    if (!vec_push(&environment, NULL))
        return fail_memory(err);
    cgroup_make_room();
    const char *argv[] = {"hutch", "keeper", store->state, store->name, NULL};
    int fds[] = {-1, -1, -1, [LINK_BOOT_FD] = theirs};
    pid_t pid = program_spawn(PROGRAM_COMMAND, argv, environment.items, fds, COUNT(fds), err);
    if (pid < 0)
        return -1;
    close_fd(&theirs);
    int sent = send_boot(ours, handle, record, err);
    process_reap(pid);
    return sent < 0 ? -1 : take_fd(&ours);
}

static int reach_keeper(const Handle *handle, bool if_running, Error *err)
{
    AUTO_STORE Store *store = store_open(handle->state, handle->name, err);
    if (!store)
        return -1;
    int socket = link_connect(store);
    if (socket >= 0)
        return socket;
    if (errno != ENOENT && errno != ECONNREFUSED)
        return fail_errno(err, "connect to the keeper in %s", store->path);
    if (if_running)
        return fail(err, "stopped", "the workspace is not running");
    return spawn_keeper(handle, store, err);
}

static int hand_over(int socket, const Question *question, const json_t *message, Error *err)
{
    if (link_send(socket, LINK_ASK, message, question->fds, question->fd_count) < 0) {
        if (errno == EMSGSIZE)
            return fail(err, "too_large", "a request may have at most %d bytes", REQUEST_MAX_SIZE);
        if (errno != EPIPE && errno != ECONNRESET)
            return fail_errno(err, "send a request to the keeper");
    }
    AUTO_FRAME Frame reply = {0};
    if (frame_receive(socket, &reply, REQUEST_MAX_SIZE, 0) < 0)
        return errno == ECONNRESET ? TRY_AGAIN : fail_errno(err, "hear from the keeper");
    if (reply.head.type == LINK_TAKEN)
        return 0;
    AUTO_JSON json_t *other = link_value(&reply, err);
    return other ? fail(err, "protocol", "the keeper answered out of turn") : -1;
}

static int deliver(const Handle *handle, const Question *question, Error *err)
{
    AUTO_JSON json_t *message = json_pack("{ss ss sO?}", "version", HUTCH_VERSION, "name",
                                          question->name, "arguments", question->arguments);
    if (!message)
        return fail_memory(err);
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        AUTO_CLOSE int socket = reach_keeper(handle, question->if_running, err);
        int outcome = socket < 0 ? -1 : hand_over(socket, question, message, err);
        if (outcome != TRY_AGAIN)
            return outcome < 0 ? -1 : take_fd(&socket);
    }
    fail(err, "keeper", "the workspace's keeper ended %d times without taking a request",
         MAX_TRIES);
    return with_fix(err, "hutch doctor");
}

Request *request_start(Sandbox *workspace, const Question *question, Error *err)
{
    const Handle *handle = handle_of(workspace, err);
    AUTO_CLOSE int socket = handle ? deliver(handle, question, err) : -1;
    if (socket < 0)
        return NULL;
    Request *request = calloc(1, sizeof *request);
    if (!request) {
        fail_memory(err);
        return NULL;
    }
    request->socket = take_fd(&socket);
    request->asker = getpid();
    return request;
}

/* 1 once the frame is whole, 0 if the time passed or a signal handler ran. */
static int receive_within(Request *request, int timeout_ms)
{
    uint64_t deadline = deadline_in_ms(timeout_ms);
    for (;;) {
        int whole = frame_receive_some(request->socket, &request->frame, REQUEST_MAX_SIZE);
        if (whole != 0)
            return whole;
        struct pollfd watch = {request->socket, POLLIN};
        if (poll(&watch, 1, ms_until(deadline)) <= 0)
            return 0;
    }
}

int request_wait(Request *request, int timeout_ms, json_t **value, Error *err)
{
    if (request->ended)
        return fail(err, "usage", "the request has been answered already");
    int whole = receive_within(request, timeout_ms);
    if (whole == 0)
        return HUTCH_AGAIN;
    request->ended = whole < 0 || request->frame.head.type != LINK_NOTICE;
    if (whole < 0 && errno == ECONNRESET)
        return fail(err, "stopped", "the workspace's keeper ended before it could answer");
    if (whole < 0)
        return fail_errno(err, "hear from the keeper");

    AUTO_JSON json_t *received = link_value(&request->frame, err);
    if (!request->ended)
        frame_clear(&request->frame);
    if (!received)
        return -1;
    if (value)
        *value = TAKE(received);
    return request->ended ? 0 : HUTCH_PROGRESS;
}

json_t *request_finish(Request *request, Error *err)
{
    for (;;) {
        AUTO_JSON json_t *value = NULL;
        int outcome = request_wait(request, -1, &value, err);
        if (outcome == 0 || outcome == -1)
            return TAKE(value);
    }
}

int request_take_fd(Request *request, size_t index)
{
    return frame_take_fd(&request->frame, index);
}

int fail_overtaken(Error *err)
{
    fail(err, "stopped", "the workspace was stopped before the request could begin");
    err->errnum = EAGAIN;
    return with_fix(err, "try again");
}

bool request_should_repeat(const Error *err, int *tries)
{
    return same(err->code, "stopped") && err->errnum == EAGAIN && ++*tries < MAX_TRIES;
}

json_t *workspace_ask(Sandbox *workspace, const Question *question, Error *err)
{
    for (int tries = 0;;) {
        AUTO_REQUEST Request *request = request_start(workspace, question, err);
        json_t *answer = request ? request_finish(request, err) : NULL;
        if (answer || !request_should_repeat(err, &tries))
            return answer;
    }
}

int hutch_request_fd(const hutch_request *request)
{
    return request->socket;
}

void hutch_request_cancel(hutch_request *request)
{
    int saved = errno;
    shutdown(request->socket, SHUT_WR);
    errno = saved;
}

void hutch_request_free(hutch_request *request)
{
    if (!request)
        return;
    /* A forked child shares the socket: its copy neither ends the request nor keeps it alive. */
    if (!request->ended && request->asker == getpid())
        shutdown(request->socket, SHUT_RDWR);
    close_fd(&request->socket);
    frame_clear(&request->frame);
    free(request);
}
