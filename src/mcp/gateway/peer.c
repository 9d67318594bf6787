#include "mcp/gateway/peer.h"

#include <poll.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/redact.h"
#include "mcp/lines.h"
#include "mcp/outbox.h"
#include "os/holding.h"
#include "os/wakeup.h"

enum {
    MAX_UNREAD = 4 * RPC_MAX_SIZE, /* what may wait for a server that does not read */
    EXIT_GRACE_MS = 500,           /* from closing its input to the first signal */
    PROGRESS_GAP_US = 50000,
};

/* A question without an answer yet. It lives on the stack of the thread that asked. */
typedef struct Pending {
    LIST_ENTRY(Pending) link;
    json_int_t id;
    Wakeup wakeup;
    json_t *note; /* the newest progress */
    bool done;
    json_t *result; /* NULL if it failed */
    Error *err;
} Pending;

struct Peer {
    /* The driver's alone. */
    Process *process;
    int process_fd;
    Lines lines;
    Confined parser;
    bool tools_changed;

    Wakeup wakeup; /* wakes the driver */
    pthread_mutex_t lock;
    const Revision *revision;
    Outbox outbox;
    LIST_HEAD(, Pending) pending;
    json_int_t last_id;
    bool admits;
    bool interrupted;
    bool closed;
    Error cause; /* of the interruption or the end */
    Buf log;
};

/* The log */

void peer_log(Peer *peer, const char *data, size_t size)
{
    size_t kept = MIN(size, (size_t)PEER_LOG_SIZE);
    HOLDING(&peer->lock);
    for (const char *at = data + size - kept; at < data + size; at++)
        buf_putc(&peer->log, (char)(*at ?: ' '));
    if (peer->log.size > PEER_LOG_SIZE)
        buf_drop_front(&peer->log, peer->log.size - PEER_LOG_SIZE);
}

void peer_add_log_to(Peer *peer, Buf *out)
{
    pthread_mutex_lock(&peer->lock);
    AUTO_FREE char *log = strdup(buf_text(&peer->log));
    pthread_mutex_unlock(&peer->lock);
    if (!log)
        return;
    /* A word that was cut in two could be a credential that is no longer recognised. */
    size_t cut = strlen(log) == PEER_LOG_SIZE ? strcspn(log, " \n") : 0;
    redact(log);
    buf_puts(out, log + (cut < strlen(log) ? cut : 0));
}

/* Sending. These need the lock. */

static bool enqueue(Peer *peer, json_t *message)
{
    bool added =
        outbox_size(&peer->outbox) < MAX_UNREAD && outbox_add(&peer->outbox, message, MAX_UNREAD);
    json_decref(message);
    wakeup_send(&peer->wakeup);
    return added;
}

static void settle(Pending *pending, json_t *result)
{
    pending->result = json_incref(result);
    pending->done = true;
    wakeup_send(&pending->wakeup);
}

static Pending *find_pending(const Peer *peer, const json_t *id)
{
    for (Pending *pending = LIST_FIRST(&peer->pending); pending; pending = LIST_NEXT(pending, link))
        if (!pending->done && json_is_integer(id) && pending->id == json_integer_value(id))
            return pending;
    return NULL;
}

static void add_meta(const Peer *peer, json_t *params)
{
    if (peer->revision && (peer->revision->traits & REVISION_STATELESS))
        json_object_update_new(rpc_meta(params),
                               json_pack("{ss s{} so}", META_VERSION, peer->revision->name,
                                         META_CAPABILITIES, META_CLIENT, rpc_identity()));
}

void peer_tell(Peer *peer, json_t *message)
{
    HOLDING(&peer->lock);
    add_meta(peer, json_object_get(message, "params"));
    enqueue(peer, message);
}

/* Receiving */

static void read_error(const json_t *error, Error *err)
{
    bool is_remote = json_get_integer(error, "code") == RPC_REMOTE_ERROR;
    fail(err, is_remote ? "remote" : "server_error", "%s",
         json_get_text(error, "message") ?: "an answer without a result");
    if (is_remote)
        with_fix(err, "%s", json_get_text(json_object_get(error, "data"), "fix") ?: "");
}

static void take_response(Peer *peer, const json_t *message, const Error *problem)
{
    json_t *result = json_object_get(message, "result");
    HOLDING(&peer->lock);
    Pending *pending = find_pending(peer, json_object_get(message, "id"));
    if (!pending)
        return;
    if (problem)
        *pending->err = *problem;
    else if (!json_is_object(result))
        read_error(json_object_get(message, "error"), pending->err);
    settle(pending, !problem && json_is_object(result) ? result : NULL);
}

static void take_progress(Peer *peer, const json_t *params)
{
    json_t *amount = json_object_get(params, "progress");
    json_t *total = json_object_get(params, "total");
    HOLDING(&peer->lock);
    Pending *pending = find_pending(peer, json_object_get(params, "progressToken"));
    if (pending && json_is_number(amount)) {
        json_decref(pending->note);
        pending->note = json_pack("{sO sO* ss*}", "progress", amount, "total",
                                  json_is_number(total) ? total : NULL, "message",
                                  json_get_text(params, "message"));
        wakeup_send(&pending->wakeup);
    }
}

/* Nothing of a server's reaches the client unasked: no sampling, no elicitation, no roots. */
static void take_request(Peer *peer, const json_t *id, const json_t *method)
{
    peer_tell(peer, rpc_text_is(method, "ping")
                        ? rpc_result(id, json_object())
                        : rpc_error(id, RPC_NO_METHOD, "The gateway does not offer this"));
}

static void on_line(void *state, json_t *message, const Error *problem, const Buf *line)
{
    Peer *peer = state;
    const json_t *id = json_object_get(message, "id");
    const json_t *method = json_object_get(message, "method");
    if (problem && !same(problem->code, "malformed") && !same(problem->code, "too_large")) {
        /* The parser failed, and whoever waits for this line would wait until the time-out. */
        pthread_mutex_lock(&peer->lock);
        peer->interrupted = true;
        peer->cause = *problem;
        pthread_mutex_unlock(&peer->lock);
    } else if (!json_object_get(message, "jsonrpc") ||
               rpc_text_is(method, "notifications/message")) {
        peer_log(peer, buf_text(line), line->size);
        peer_log(peer, "\n", 1);
    } else if (!method) {
        take_response(peer, message, problem);
    } else if (rpc_is_id(id)) {
        take_request(peer, id, method);
    } else if (rpc_text_is(method, "notifications/progress")) {
        take_progress(peer, json_object_get(message, "params"));
    } else if (rpc_text_is(method, "notifications/tools/list_changed")) {
        peer->tools_changed = true;
    }
}

/* Driving */

static int describe_end(Peer *peer, Error *err)
{
    lines_finish(&peer->lines);
    const Result *result = hutch_process_wait(peer->process, -1);
    if (result && result->has_error) {
        *err = result->error;
        return -1;
    }
    if (result && result->status == STATUS_EXITED)
        return fail(err, "gateway", "it exited with status %d", result->exit_code);
    if (result && result->limit)
        return fail(err, "gateway", "it reached the workspace's %s limit", result->limit);
    return fail(err, "gateway", "it was ended by signal %d", result ? result->signal : 0);
}

/* Returns whether there is more to write. A server that has closed its input is about to end. */
static bool write_some(Peer *peer)
{
    Error ignored;
    Outbox *outbox = &peer->outbox;
    if (outbox_size(outbox) == 0)
        return false;
    ssize_t count =
        process_write(peer->process, outbox_next(outbox), outbox_size(outbox), 0, &ignored);
    if (count != HUTCH_AGAIN)
        outbox_advance(outbox, count < 0 ? outbox_size(outbox) : (size_t)count);
    return outbox_size(outbox) > 0;
}

static int drive_once(Peer *peer, uint64_t deadline_us, Error *err)
{
    wakeup_clear(&peer->wakeup);
    pthread_mutex_lock(&peer->lock);
    bool interrupted = peer->interrupted;
    bool writing = !interrupted && write_some(peer);
    if (interrupted)
        *err = peer->cause;
    pthread_mutex_unlock(&peer->lock);
    if (interrupted)
        return -1;

    char data[64 * KIB];
    hutch_stream stream;
    ssize_t count = hutch_process_read(peer->process, &stream, data, sizeof data, 0);
    if (count == HUTCH_AGAIN) {
        struct pollfd polled[] = {
            {.fd = peer->wakeup.fd, .events = POLLIN},
            {.fd = peer->process_fd, .events = POLLIN},
            {.fd = writing ? hutch_process_input_fd(peer->process) : -1, .events = POLLOUT},
        };
        best_effort(poll(polled, COUNT(polled), ms_until(deadline_us)));
    } else if (count <= 0) {
        return describe_end(peer, err);
    } else if (stream == HUTCH_STDERR) {
        peer_log(peer, data, (size_t)count);
    } else {
        lines_feed(&peer->lines, data, (size_t)count);
    }
    return 0;
}

int peer_drive(Peer *peer, bool has_changed, uint64_t not_before_us, Error *err)
{
    peer->tools_changed |= has_changed;
    while (!peer->tools_changed || now_us() < not_before_us)
        if (drive_once(peer, peer->tools_changed ? not_before_us : 0, err) < 0)
            return -1;
    peer->tools_changed = false;
    return 0;
}

/* Asking */

/* Takes the query's parameters. Whatever happens, follow it with `conclude`. */
static void submit(Peer *peer, const Query *query, Pending *pending, bool by_driver)
{
    HOLDING(&peer->lock);
    pending->id = ++peer->last_id;
    LIST_INSERT_HEAD(&peer->pending, pending, link);
    add_meta(peer, query->params);
    if (query->progress)
        json_object_set_new(rpc_meta(query->params), "progressToken", json_integer(pending->id));
    AUTO_JSON json_t *request = rpc_request(pending->id, query->method, query->params);
    if (!by_driver && !peer->admits) {
        *pending->err = peer->cause;
        settle(pending, NULL);
    } else if (!enqueue(peer, TAKE(request))) {
        fail(pending->err, "timeout", "it does not read its input");
        settle(pending, NULL);
    }
}

/* `reason` is the failure unless an answer has come. */
static json_t *conclude(Peer *peer, Pending *pending, const Error *reason)
{
    pthread_mutex_lock(&peer->lock);
    LIST_REMOVE(pending, link);
    if (!pending->done)
        *pending->err = *reason;
    if (!pending->done && peer->admits)
        enqueue(peer, rpc_notification("notifications/cancelled",
                                       json_pack("{sI}", "requestId", pending->id)));
    pthread_mutex_unlock(&peer->lock);
    json_decref(pending->note);
    wakeup_close(&pending->wakeup);
    return pending->result;
}

static int check_deadline(const Query *query, Error *err)
{
    if (now_us() < query->deadline_us)
        return 0;
    return fail(err, "timeout", "it did not answer %s in time", query->method);
}

json_t *peer_drive_query(Peer *peer, const Query *query, Error *err)
{
    Error reason = {0};
    Pending pending = {.wakeup = {-1, -1}, .err = err};
    submit(peer, query, &pending, true);
    while (!pending.done && check_deadline(query, &reason) == 0 &&
           drive_once(peer, query->deadline_us, &reason) == 0)
        continue;
    return conclude(peer, &pending, &reason);
}

/* Passes on the newest progress unless some was passed on just now. Returns when to look again. */
static uint64_t relay_progress(Peer *peer, const Query *query, Pending *pending, uint64_t *next_us)
{
    pthread_mutex_lock(&peer->lock);
    bool due = pending->done || now_us() >= *next_us;
    AUTO_JSON json_t *note = due ? TAKE(pending->note) : NULL;
    uint64_t again = pending->done ? 0 : earliest(query->deadline_us, pending->note ? *next_us : 0);
    pthread_mutex_unlock(&peer->lock);
    if (note && query->progress) {
        query->progress(query->listener, note);
        *next_us = now_us() + PROGRESS_GAP_US;
    }
    return again;
}

json_t *peer_ask(Peer *peer, const Query *query, Error *err)
{
    Pending pending = {.err = err};
    if (wakeup_open(&pending.wakeup) < 0) {
        fail_errno(err, "make a pipe");
        json_decref(query->params);
        return NULL;
    }
    submit(peer, query, &pending, false);
    Error reason = {0};
    uint64_t next_us = 0;
    for (uint64_t until; (until = relay_progress(peer, query, &pending, &next_us));) {
        unsigned ready = wait_readable(pending.wakeup.fd, query->cancel_fd, ms_until(until));
        wakeup_clear(&pending.wakeup);
        if (ready & WAIT_CANCELLED)
            fail(&reason, "cancelled", "the call was cancelled");
        if (ready & WAIT_CANCELLED || check_deadline(query, &reason) < 0)
            break;
    }
    return conclude(peer, &pending, &reason);
}

/* The stateless revisions have no ping, but an error is an answer too. */
bool peer_is_responsive(Peer *peer, uint64_t deadline_us, int cancel_fd)
{
    Error err;
    Query query = {"ping", json_object(), deadline_us, cancel_fd};
    AUTO_JSON json_t *result = peer_ask(peer, &query, &err);
    return result || !same(err.code, "timeout");
}

/* Beginnings and ends */

Peer *peer_new(Error *err)
{
    Peer *peer = calloc(1, sizeof *peer);
    if (!peer || wakeup_open(&peer->wakeup) < 0) {
        fail_errno(err, "set up a server");
        free(peer);
        return NULL;
    }
    pthread_mutex_init(&peer->lock, NULL);
    peer->lines = (Lines){on_line, peer, RPC_MAX_SIZE, &peer->parser};
    return peer;
}

int peer_start(Peer *peer, Sandbox *sandbox, const Command *command, Error *err)
{
    pthread_mutex_lock(&peer->lock);
    peer->interrupted = peer->closed;
    peer->revision = NULL;
    outbox_clear(&peer->outbox);
    buf_free(&peer->log);
    pthread_mutex_unlock(&peer->lock);
    peer->tools_changed = false;
    peer->process = process_start(sandbox, command, err);
    peer->process_fd = peer->process ? hutch_process_fd(peer->process, NULL) : -1;
    if (peer->process && peer->process_fd < 0)
        return fail(err, "system", "cannot watch its process");
    return peer->process ? 0 : -1;
}

void peer_set_revision(Peer *peer, const Revision *revision)
{
    HOLDING(&peer->lock);
    peer->revision = revision;
}

void peer_admit(Peer *peer)
{
    HOLDING(&peer->lock);
    peer->admits = true;
}

void peer_interrupt(Peer *peer, const Error *cause, bool for_good)
{
    HOLDING(&peer->lock);
    if (for_good || (peer->admits && !peer->closed)) {
        peer->interrupted = true;
        peer->closed = for_good;
        peer->cause = *cause;
        wakeup_send(&peer->wakeup);
    }
}

void peer_end(Peer *peer, const Error *cause)
{
    pthread_mutex_lock(&peer->lock);
    peer->admits = false;
    peer->cause = *cause;
    for (Pending *pending = LIST_FIRST(&peer->pending); pending;
         pending = LIST_NEXT(pending, link)) {
        if (!pending->done) {
            *pending->err = *cause;
            settle(pending, NULL);
        }
    }
    pthread_mutex_unlock(&peer->lock);
    lines_clear(&peer->lines);
    confined_stop(&peer->parser);
    AUTO_PROCESS Process *process = TAKE(peer->process);
    if (!process)
        return;
    hutch_process_close_input(process);
    if (!hutch_process_wait(process, EXIT_GRACE_MS)) {
        hutch_process_cancel(process);
        hutch_process_wait(process, -1);
    }
}

void peer_free(Peer *peer)
{
    if (!peer)
        return;
    outbox_clear(&peer->outbox);
    buf_free(&peer->log);
    wakeup_close(&peer->wakeup);
    pthread_mutex_destroy(&peer->lock);
    free(peer);
}
