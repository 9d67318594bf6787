/* Running a command, and answering with its Result or with a stream of its output. */
#include <poll.h>

#include "base/text.h"
#include "http/api/api.h"
#include "http/api/command.h"
#include "http/fresh.h"
#include "http/served.h"
#include "workspace/liveness.h"

enum {
    PIECE_SIZE = 64 * KIB
};

typedef struct {
    HttpCall *call;
    bool streams;
    Buf unsent[2]; /* of stdout and stderr: the start of a character whose rest is to come */
} Relay;

static void relay_free(Relay *relay)
{
    buf_free(&relay->unsent[0]);
    buf_free(&relay->unsent[1]);
}

/* Takes the reference. */
static int send_event(HttpCall *call, json_t *event, Error *err)
{
    if (!event)
        return fail_memory(err);
    AUTO_BUF Buf line = {0};
    json_add(&line, event, false);
    buf_putc(&line, '\n');
    json_decref(event);
    return line.failed ? fail_memory(err) : call_stream(call, line.data, line.size, err);
}

static int send_output(Relay *relay, size_t index, bool is_last, Error *err)
{
    Buf *unsent = &relay->unsent[index];
    size_t size = unsent->size - (is_last ? 0 : utf8_unfinished(buf_text(unsent), unsent->size));
    if (size == 0)
        return unsent->failed ? fail_memory(err) : 0;
    json_t *event = json_pack("{ss so}", "type", index ? "stderr" : "stdout", "text",
                              json_text_sized(unsent->data, size));
    if (!utf8_is_valid(unsent->data, size)) {
        AUTO_BUF Buf exact = {0};
        base64_add(&exact, unsent->data, size);
        json_object_set_new(event, "base64", json_string(buf_text(&exact)));
    }
    buf_drop_front(unsent, size);
    return send_event(relay->call, event, err);
}

/* Returns once the command has ended. While the client is behind, its output is not read. */
static int follow(Relay *relay, Process *process, Error *err)
{
    struct pollfd watched[] = {{hutch_process_fd(process, NULL), POLLIN},
                               {call_cancel_fd(relay->call), POLLIN}};
    if (watched[0].fd < 0)
        return fail_errno(err, "watch the command");
    for (;;) {
        poll(watched, COUNT(watched), -1);
        if (watched[1].revents) {
            hutch_process_cancel(process);
            watched[1].fd = -1;
        }
        if (!relay->streams) {
            if (hutch_process_wait(process, 0))
                return 0;
            continue;
        }
        char data[PIECE_SIZE];
        hutch_stream stream = HUTCH_STDOUT;
        ssize_t count = hutch_process_read(process, &stream, data, sizeof data, 0);
        if (count == 0)
            return 0;
        if (count < 0)
            continue;
        buf_add(&relay->unsent[stream == HUTCH_STDERR], data, (size_t)count);
        if (send_output(relay, stream == HUTCH_STDERR, false, err) < 0)
            return -1;
    }
}

static int answer(HttpCall *call, Process *process, bool streams, Error *err)
{
    CLEANUP(relay_free) Relay relay = {call, streams};
    if (streams)
        call_begin_stream(call, "application/x-ndjson");
    if (follow(&relay, process, err) < 0)
        return -1;
    const Result *result = hutch_process_wait(process, 0);
    if (!streams)
        return call_reply_json(call, 200, result_to_json(result, true), err);
    if (send_output(&relay, 0, true, err) < 0 || send_output(&relay, 1, true, err) < 0)
        return -1;
    json_t *report = result_to_json(result, false);
    json_object_set_new(report, "stdout_truncated", json_false());
    json_object_set_new(report, "stderr_truncated", json_false());
    return send_event(call, json_pack("{ss so}", "type", "result", "result", report), err);
}

int api_run(HttpCall *call, Error *err)
{
    bool streams = false;
    AUTO_COMMAND Command *command = command_from_call(call, &streams, err);
    AUTO_PROCESS Process *process =
        command ? fresh_start(call_site(call)->policy, command, err) : NULL;
    return process ? answer(call, process, streams, err) : -1;
}

int api_exec(HttpCall *call, Error *err)
{
    bool streams = false;
    AUTO_COMMAND Command *command = command_from_call(call, &streams, err);
    AUTO_SANDBOX Sandbox *workspace = command ? served_sandbox(call, err) : NULL;
    if (!workspace)
        return -1;
    liveness_heed_timeout(workspace, command);
    AUTO_PROCESS Process *process = process_start(workspace, command, err);
    return process ? answer(call, process, streams, err) : -1;
}
