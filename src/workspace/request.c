#include "workspace/request.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "os/waitset.h"
#include "os/wakeup.h"
#include "workspace/delivery.h"
#include "workspace/link.h"
#include "workspace/liveness.h"

enum {
    MAX_TRIES = 20,
};

struct hutch_request {
    Handle *handle;
    bool if_running; /* as in the Question */
    Buf message;
    pid_t asker;
    /* One for each try. All stay open, since another thread may be about to cancel by one. */
    int sockets[MAX_TRIES];
    _Atomic int tries;
    _Atomic bool is_cancelled;
    Liveness liveness;
    WaitSet *waitset; /* what an event loop polls; NULL for a request that is only waited for */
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
        waitset_watch(request->waitset, &(struct pollfd){socket_of(request), POLLIN}, 1,
                      request->liveness.due_us);
}

static int try_once_more(Request *request, Error *err)
{
    int socket = deliver(request->handle, request->if_running, &request->message, err);
    if (socket < 0)
        return -1;
    request->sockets[request->tries] = socket;
    request->tries++;
    request->ended = false;
    frame_clear(&request->frame);
    liveness_heard(&request->liveness);
    update_waitset(request);
    if (request->is_cancelled)
        hutch_request_cancel(request);
    return 0;
}

static int write_message(const Question *question, Buf *out, Error *err)
{
    AUTO_JSON json_t *head =
        json_pack("{ss ss sO? so}", "version", HUTCH_VERSION, "name", question->name, "arguments",
                  question->arguments, "words", link_pack_texts(&question->words));
    json_add(out, head, false);
    if (question->data) {
        buf_putc(out, '\0');
        buf_add(out, buf_text(question->data), question->data->size);
        out->failed |= question->data->failed;
    }
    if (!head || out->failed)
        return fail_memory(err);
    if (out->size > REQUEST_MAX_SIZE)
        return fail(err, "too_large", "a request may have at most %d bytes", REQUEST_MAX_SIZE);
    return 0;
}

static Request *request_new(Sandbox *workspace, const Question *question, bool is_polled,
                            Error *err)
{
    Handle *handle = handle_of(workspace, err);
    if (!handle)
        return NULL;
    AUTO_REQUEST Request *request = allocate(sizeof *request, err);
    if (!request)
        return NULL;
    request->handle = handle_share(handle);
    request->liveness = liveness_begin(handle);
    request->if_running = question->if_running;
    request->asker = getpid();
    if (is_polled && !(request->waitset = waitset_new())) {
        fail_errno(err, "make a descriptor to poll");
        return NULL;
    }
    if (write_message(question, &request->message, err) < 0 || try_once_more(request, err) < 0)
        return NULL;
    return TAKE(request);
}

Request *request_start(Sandbox *workspace, const Question *question, Error *err)
{
    return request_new(workspace, question, true, err);
}

/* 1 once the frame is whole, 0 if the time passed or a signal handler ran. */
static int receive_until(Request *request, uint64_t deadline_us, Error *err)
{
    Liveness *liveness = &request->liveness;
    for (bool is_late = false;;) {
        int whole = frame_receive_some(socket_of(request), &request->frame, REQUEST_MAX_SIZE);
        if (whole < 0 && errno == ECONNRESET)
            return fail(err, "stopped", "the workspace's keeper ended before it could answer");
        if (whole < 0)
            return fail_errno(err, "hear from the keeper");
        if (whole > 0) {
            liveness_heard(liveness);
            return 1;
        }
        if (liveness_check(liveness, err) < 0)
            return -1;
        if (is_late)
            return 0;
        int timeout_ms = ms_until(earliest(deadline_us, liveness->due_us));
        int ready = poll(&(struct pollfd){socket_of(request), POLLIN}, 1, timeout_ms);
        is_late = ready < 0 || (ready == 0 && ms_until(deadline_us) == 0);
    }
}

static int hear(Request *request, uint64_t deadline_us, Buf *text, Error *err)
{
    uint64_t due_us = request->liveness.due_us;
    int whole = receive_until(request, deadline_us, err);
    request->ended = whole < 0 || (whole > 0 && request->frame.head.type != LINK_NOTICE);
    if (!request->ended && request->liveness.due_us != due_us)
        update_waitset(request);
    if (whole == 0)
        return HUTCH_AGAIN;
    if (whole < 0) {
        /* A keeper that wakes later cancels the request. */
        shutdown(socket_of(request), SHUT_RDWR);
        return -1;
    }

    if (request->frame.head.type == LINK_ERROR)
        return link_error(&request->frame, err);
    buf_free(text);
    *text = request->frame.body;
    request->frame.body = (Buf){0};
    if (!request->ended)
        frame_clear(&request->frame);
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

int request_wait_text(Request *request, int timeout_ms, Buf *text, Error *err)
{
    if (request->ended)
        return fail(err, "usage", "the request has been answered already");
    for (uint64_t deadline_us = deadline_in_ms(timeout_ms);;) {
        int outcome = hear(request, deadline_us, text, err);
        if (outcome != -1 || !was_overtaken(err) || request->tries == MAX_TRIES ||
            request->is_cancelled || request->handle->is_closed)
            return outcome;
        if (try_once_more(request, err) < 0)
            return -1;
    }
}

int request_wait(Request *request, int timeout_ms, json_t **value, Error *err)
{
    AUTO_BUF Buf text = {0};
    int outcome = request_wait_text(request, timeout_ms, &text, err);
    if (!value || (outcome != 0 && outcome != HUTCH_PROGRESS))
        return outcome;
    return (*value = link_parse(buf_text(&text), text.size, err)) ? outcome : -1;
}

static int await_answer(Request *request, int cancel_fd, Buf *text, Error *err)
{
    for (;;) {
        if (cancel_fd >= 0 &&
            wait_readable(hutch_request_fd(request), cancel_fd, -1) & WAIT_CANCELLED)
            return fail(err, "cancelled", "the request was cancelled");
        int outcome = request_wait_text(request, cancel_fd < 0 ? -1 : 0, text, err);
        if (outcome == 0 || outcome == -1)
            return outcome;
    }
}

json_t *request_await(Request *request, int cancel_fd, Error *err)
{
    AUTO_BUF Buf text = {0};
    return await_answer(request, cancel_fd, &text, err) < 0
               ? NULL
               : link_parse(buf_text(&text), text.size, err);
}

int workspace_ask_text(Sandbox *workspace, const Question *question, Buf *text, Error *err)
{
    AUTO_REQUEST Request *request = request_new(workspace, question, false, err);
    return request ? await_answer(request, -1, text, err) : -1;
}

json_t *workspace_ask_for_fds(Sandbox *workspace, const Question *question, int *fds, size_t count,
                              Error *err)
{
    AUTO_REQUEST Request *request = request_new(workspace, question, false, err);
    json_t *answer = request ? request_await(request, -1, err) : NULL;
    for (size_t i = 0; answer && i < count; i++)
        fds[i] = frame_take_fd(&request->frame, i);
    return answer;
}

json_t *workspace_ask(Sandbox *workspace, const Question *question, Error *err)
{
    return workspace_ask_for_fds(workspace, question, NULL, 0, err);
}

int hutch_request_fd(const hutch_request *request)
{
    return waitset_fd(request->waitset);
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
    liveness_end(&request->liveness);
    for (int i = 0; i < request->tries; i++)
        close_fd(&request->sockets[i]);
    frame_clear(&request->frame);
    buf_free(&request->message);
    handle_release(request->handle);
    free(request);
}
