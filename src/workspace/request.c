#include "workspace/request.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "os/waitset.h"
#include "workspace/delivery.h"
#include "workspace/link.h"

enum {
    MAX_TRIES = 20,
};

struct hutch_request {
    Handle *handle;
    Question question; /* with a reference to its arguments */
    pid_t asker;
    /* One for each try. All stay open, since another thread may be about to cancel by one. */
    int sockets[MAX_TRIES];
    _Atomic int tries;
    _Atomic bool is_cancelled;
    bool is_queued;   /* it waits for the start, so a stop may overtake it */
    WaitSet *waitset; /* what an event loop polls while there may be another try; else NULL */
    Frame frame;      /* the one that is arriving, or the answer */
    bool ended;
};

static int socket_of(const Request *request)
{
    return request->sockets[request->tries - 1];
}

static void update_waitset(Request *request)
{
    if (request->waitset)
        waitset_watch(request->waitset, &(struct pollfd){socket_of(request), POLLIN}, 1, 0);
}

static int try_once_more(Request *request, Error *err)
{
    int socket = deliver(request->handle, &request->question, &request->is_queued, err);
    if (socket < 0)
        return -1;
    request->sockets[request->tries] = socket;
    request->tries++;
    request->ended = false;
    frame_clear(&request->frame);
    update_waitset(request);
    if (request->is_cancelled)
        hutch_request_cancel(request);
    return 0;
}

static Request *request_new(Sandbox *workspace, const Question *question, Error *err)
{
    Handle *handle = handle_of(workspace, err);
    if (!handle)
        return NULL;
    AUTO_REQUEST Request *request = calloc(1, sizeof *request);
    if (!request) {
        fail_memory(err);
        return NULL;
    }
    request->handle = handle_share(handle);
    request->question = *question;
    json_incref((json_t *)question->arguments);
    request->asker = getpid();
    return try_once_more(request, err) < 0 ? NULL : TAKE(request);
}

Request *request_start(Sandbox *workspace, const Question *question, Error *err)
{
    AUTO_REQUEST Request *request = request_new(workspace, question, err);
    if (!request || !request->is_queued)
        return TAKE(request);
    if (!(request->waitset = waitset_new())) {
        fail_errno(err, "make a descriptor to poll");
        return NULL;
    }
    update_waitset(request);
    return TAKE(request);
}

/* 1 once the frame is whole, 0 if the time passed or a signal handler ran. */
static int receive_until(Request *request, uint64_t deadline_us)
{
    for (;;) {
        int whole = frame_receive_some(socket_of(request), &request->frame, REQUEST_MAX_SIZE);
        if (whole != 0)
            return whole;
        if (poll(&(struct pollfd){socket_of(request), POLLIN}, 1, ms_until(deadline_us)) <= 0)
            return 0;
    }
}

static int hear(Request *request, uint64_t deadline_us, json_t **value, Error *err)
{
    int whole = receive_until(request, deadline_us);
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

int fail_overtaken(Error *err)
{
    fail(err, "stopped", "the workspace was stopped before the request could begin");
    err->errnum = EAGAIN;
    return with_fix(err, "try again");
}

static bool was_overtaken(const Error *err)
{
    return same(err->code, "stopped") && err->errnum == EAGAIN;
}

int request_wait(Request *request, int timeout_ms, json_t **value, Error *err)
{
    if (request->ended)
        return fail(err, "usage", "the request has been answered already");
    for (uint64_t deadline_us = deadline_in_ms(timeout_ms);;) {
        int outcome = hear(request, deadline_us, value, err);
        if (outcome != -1 || !was_overtaken(err) || request->tries == MAX_TRIES ||
            request->is_cancelled || request->handle->is_closed)
            return outcome;
        if (try_once_more(request, err) < 0)
            return -1;
    }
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

json_t *workspace_ask(Sandbox *workspace, const Question *question, Error *err)
{
    AUTO_REQUEST Request *request = request_new(workspace, question, err);
    return request ? request_finish(request, err) : NULL;
}

int hutch_request_fd(const hutch_request *request)
{
    return request->waitset ? waitset_fd(request->waitset) : socket_of(request);
}

void hutch_request_cancel(hutch_request *request)
{
    int saved = errno;
    request->is_cancelled = true;
    shutdown(socket_of(request), SHUT_WR);
    errno = saved;
}

void hutch_request_free(hutch_request *request)
{
    if (!request)
        return;
    /* A forked child shares the socket: its copy neither ends the request nor keeps it alive. */
    if (request->tries > 0 && !request->ended && request->asker == getpid())
        shutdown(socket_of(request), SHUT_RDWR);
    waitset_free(request->waitset);
    for (int i = 0; i < request->tries; i++)
        close_fd(&request->sockets[i]);
    frame_clear(&request->frame);
    json_decref((json_t *)request->question.arguments);
    handle_release(request->handle);
    free(request);
}
