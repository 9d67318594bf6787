#include "http/e2b/commands.h"

#include "base/text.h"
#include "http/api/body.h"
#include "http/e2b/connect.h"
#include "os/thread.h"

enum {
    MAX_RUNNING = 256,
    PIECE_SIZE = 48 * KIB,
};

void running_release(Running **held)
{
    Running *running = *held;
    if (!running || --running->holders > 0)
        return;
    hutch_process_free(running->process);
    json_decref(running->info);
    wakeup_close(&running->ended);
    vec_free(&running->followers);
    live_release(&running->live);
    free(running);
}

/* The sandbox's list */

static int enlist(Running *running, Error *err)
{
    Live *live = running->live;
    HOLDING(&live->lock);
    if (live->commands.count >= MAX_RUNNING) {
        fail(err, "too_many", "a sandbox may run at most %d commands at once", MAX_RUNNING);
        return with_fix(err, "kill one");
    }
    return vec_push(&live->commands, running) ? 0 : fail_memory(err);
}

static void delist(Running *running)
{
    Live *live = running->live;
    HOLDING(&live->lock);
    vec_each (place, &live->commands) {
        if (*place == running) {
            *place = live->commands.items[--live->commands.count];
            return;
        }
    }
}

/* Each has its `info` only once it has started. */
Running *commands_find(Live *live, const json_t *selector, Error *err)
{
    const char *key = json_object_get(selector, "tag") ? "tag" : "pid";
    HOLDING(&live->lock);
    vec_each (running, &live->commands) {
        if (json_equal(json_object_get((*running)->info, key), json_object_get(selector, key))) {
            (*running)->holders++;
            return *running;
        }
    }
    fail(err, "not_found", "no command with that %s is running", key);
    return NULL;
}

json_t *commands_list(Live *live)
{
    json_t *list = json_array();
    HOLDING(&live->lock);
    vec_each (running, &live->commands)
        if ((*running)->info)
            json_array_append_new(list, json_deep_copy((*running)->info));
    return list;
}

void commands_kill_all(Live *live)
{
    HOLDING(&live->lock);
    vec_each (running, &live->commands)
        if ((*running)->info)
            hutch_process_cancel((*running)->process);
}

/* The command's thread */

/* While a follower is behind, the output is not read. */
static void send_output(Running *running, const char *stream, const char *data, size_t size)
{
    HOLDING(&running->lock);
    if (running->followers.count == 0)
        return;
    AUTO_JSON_WRITER JsonWriter message = {0};
    json_write_open(&message, NULL, json_object());
    json_write_open(&message, "event", json_object());
    json_write_open(&message, "data", json_object());
    json_write_base64(&message, stream, data, size);
    for (int depth = 0; depth < 3; depth++)
        json_write_close(&message);
    AUTO_BUF Buf framed = {0};
    connect_add_head(&framed, 0, message.text.size);
    buf_add(&framed, message.text.data, message.text.size);
    Error ignored;
    if (message.text.failed || framed.failed)
        hutch_process_cancel(running->process); /* rather than lose a part of its output unseen */
    else
        vec_each (follower, &running->followers)
            best_effort(call_stream(*follower, framed.data, framed.size, &ignored));
}

static void *carry_output(void *context)
{
    AUTO_RUNNING Running *running = context;
    AUTO_FREE char *data = malloc(PIECE_SIZE);
    if (!data)
        hutch_process_cancel(running->process);
    for (ssize_t count = HUTCH_AGAIN; data && count != 0;) {
        hutch_stream stream = HUTCH_STDOUT;
        count = hutch_process_read(running->process, &stream, data, PIECE_SIZE, -1);
        if (count > 0)
            send_output(running,
                        running->has_pty         ? "pty"
                        : stream == HUTCH_STDERR ? "stderr"
                                                 : "stdout",
                        data, (size_t)count);
    }
    const Result *result;
    while (!(result = hutch_process_wait(running->process, -1)))
        continue;
    delist(running);
    pthread_mutex_lock(&running->lock);
    running->result = result;
    pthread_mutex_unlock(&running->lock);
    wakeup_send(&running->ended);
    return NULL;
}

/* Following */

static int send_event(HttpCall *call, const char *kind, json_t *event, Error *err)
{
    return connect_send(call, 0, json_pack("{s{so}}", "event", kind, event), err);
}

static int join(HttpCall *call, Running *running, Error *err)
{
    call_begin_stream(call, TYPE_CONNECT);
    HOLDING(&running->lock);
    if (send_event(call, "start", json_pack("{si}", "pid", process_pid(running->process)), err) < 0)
        return -1;
    return vec_push(&running->followers, call) ? 0 : fail_memory(err);
}

static const Result *leave(HttpCall *call, Running *running)
{
    HOLDING(&running->lock);
    vec_each (place, &running->followers) {
        if (*place == call) {
            *place = running->followers.items[--running->followers.count];
            break;
        }
    }
    return running->result;
}

static int ping(HttpCall *call, Running *running, Error *err)
{
    HOLDING(&running->lock);
    return send_event(call, "keepalive", json_object(), err);
}

/* The clients' exceptions show stderr and nothing else, so a limit is told there too. */
static int send_end(HttpCall *call, const Running *running, const Result *result, Error *err)
{
    bool has_exited = result->status == STATUS_EXITED;
    if (result->has_error) {
        *err = result->error;
        return result->status == STATUS_NOT_STARTED ? blame_request(err) : -1;
    }
    if (!has_exited && running->live->is_halted)
        return fail(err, "stopped", "the sandbox has ended");
    AUTO_BUF Buf status = {0};
    result_describe_end(result, &status);
    bool met_limit = result->status == STATUS_LIMIT || result->status == STATUS_TIMEOUT;
    if (met_limit) {
        AUTO_BUF Buf line = {0};
        AUTO_BUF Buf encoded = {0};
        buf_printf(&line, "hutch: %s\n", buf_text(&status));
        base64_add(&encoded, line.data, line.size);
        json_t *data = json_pack("{ss}", running->has_pty ? "pty" : "stderr", buf_text(&encoded));
        if (send_event(call, "data", data, err) < 0)
            return -1;
    }
    if (status.size == 0)
        buf_printf(&status, has_exited ? "exit status %d" : "signal %d",
                   has_exited ? result->exit_code : result->signal);
    json_t *end =
        json_pack("{si sb ss ss*}", "exitCode", result->exit_code, "exited", has_exited, "status",
                  buf_text(&status), "error", result->exit_code ? buf_text(&status) : NULL);
    return send_event(call, "end", end, err) ?: connect_send(call, CONNECT_END, json_object(), err);
}

static int stream_to_end(HttpCall *call, Running *running, uint64_t deadline_us, Error *err)
{
    int ready;
    while ((ready = connect_wait(call, running->ended.fd, deadline_us, err)) == 0)
        if ((ready = ping(call, running, err)) < 0)
            break;
    const Result *result = leave(call, running);
    return ready < 0 ? -1 : send_end(call, running, result, err);
}

int commands_follow(HttpCall *call, Running *running, Error *err)
{
    return join(call, running, err) ?: stream_to_end(call, running, connect_deadline_us(call), err);
}

static Running *running_new(Live *live, Error *err)
{
    AUTO_RUNNING Running *running = allocate(sizeof *running, err);
    if (!running)
        return NULL;
    *running = (Running){live_share(live), .holders = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (wakeup_open(&running->ended) == 0)
        return TAKE(running);
    fail_errno(err, "make a pipe");
    return NULL;
}

/* The caller follows from before the thread reads, so that it misses nothing. */
static int launch(E2bCall *call, Running *running, const Command *command, json_t *info, Error *err)
{
    if (!(running->process = process_start(call->workspace, command, err)))
        return -1;
    if (json_object_set_new(info, "pid", json_integer(process_pid(running->process))) < 0)
        return fail_memory(err);
    pthread_mutex_lock(&running->live->lock);
    running->info = json_incref(info);
    pthread_mutex_unlock(&running->live->lock);
    if (join(call->http, running, err) < 0)
        return -1;
    pthread_t thread;
    running->holders++;
    if (thread_start(&thread, carry_output, running) == 0)
        return pthread_detach(thread), 0;
    running->holders--;
    return fail_errno_as(err, "busy", "start a thread");
}

int commands_run(E2bCall *call, const Command *command, json_t *info, bool has_pty, Error *err)
{
    uint64_t deadline_us = connect_deadline_us(call->http);
    AUTO_RUNNING Running *running = running_new(call->sandbox.live, err);
    if (!running)
        return -1;
    running->has_pty = has_pty;
    running->has_input = command->input_open;
    if (enlist(running, err) < 0)
        return -1;
    if (launch(call, running, command, info, err) < 0) {
        delist(running);
        return -1;
    }
    return stream_to_end(call->http, running, deadline_us, err);
}
