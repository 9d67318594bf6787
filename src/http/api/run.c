/* Running a command, and answering with its Result or with a stream of its output. */
#include "base/text.h"
#include "http/api/api.h"
#include "http/api/command.h"
#include "http/fresh.h"
#include "http/served.h"
#include "http/variant.h"
#include "os/wakeup.h"
#include "workspace/liveness.h"

enum {
    PIECE_SIZE = 64 * KIB
};

static const char *const stream_names[] = {"stdout", "stderr"};

typedef struct {
    HttpCall *call;
    Streaming streaming;
    Buf unsent[2];   /* for text: the start of a character whose rest is to come */
    JsonWriter line; /* its memory serves for every event */
} Follower;

static void follower_free(Follower *follower)
{
    buf_free(&follower->unsent[0]);
    buf_free(&follower->unsent[1]);
    json_writer_free(&follower->line);
}

/* Ends the object that is open in `line`, and sends it with those bytes after it. */
static int send_event(Follower *follower, const char *data, size_t size, Error *err)
{
    Buf *text = &follower->line.text;
    json_write_close(&follower->line);
    buf_putc(text, '\n');
    if (text->failed)
        return fail_memory(err);
    if (call_stream(follower->call, text->data, text->size, err) < 0)
        return -1;
    buf_resize(text, 0);
    return size ? call_stream(follower->call, data, size, err) : 0;
}

/* A size of 0 stands for the end. */
static int send_text(Follower *follower, size_t index, const char *data, size_t size, Error *err)
{
    Buf *unsent = &follower->unsent[index];
    buf_add(unsent, data, size);
    if (unsent->failed)
        return fail_memory(err);
    size_t whole = unsent->size - (size ? utf8_unfinished(unsent->data, unsent->size) : 0);
    if (whole == 0)
        return 0;
    json_write_open(&follower->line, NULL, json_pack("{ss}", "type", stream_names[index]));
    json_write_bytes(&follower->line, "text", "base64", unsent->data, whole);
    buf_drop_front(unsent, whole);
    return send_event(follower, NULL, 0, err);
}

static int send_output(Follower *follower, size_t index, const char *data, size_t size, Error *err)
{
    if (follower->streaming == STREAMING_TEXT)
        return send_text(follower, index, data, size, err);
    json_write_open(&follower->line, NULL,
                    json_pack("{ss si}", "type", stream_names[index], "size", (int)size));
    return send_event(follower, data, size, err);
}

/* Returns once the command has ended. While the client is behind, its output is not read. */
static int follow(Follower *follower, Process *process, Error *err)
{
    int fd = hutch_process_fd(process, NULL);
    int cancel_fd = call_cancel_fd(follower->call);
    if (fd < 0)
        return fail_errno(err, "watch the command");
    for (;;) {
        if (wait_readable(fd, cancel_fd, -1) & WAIT_CANCELLED) {
            hutch_process_cancel(process);
            cancel_fd = -1;
        }
        if (!follower->streaming) {
            if (hutch_process_wait(process, 0))
                return 0;
            continue;
        }
        char data[PIECE_SIZE];
        hutch_stream stream = HUTCH_STDOUT;
        ssize_t count = hutch_process_read(process, &stream, data, sizeof data, 0);
        if (count == 0)
            return 0;
        if (count > 0 &&
            send_output(follower, stream == HUTCH_STDERR, data, (size_t)count, err) < 0)
            return -1;
    }
}

static int reply_with_result(HttpCall *call, const Result *result, Error *err)
{
    AUTO_JSON_WRITER JsonWriter reply = call_json_writer(call);
    result_write(&reply, result);
    return call_reply_written(call, &reply, err);
}

static int end_stream(Follower *follower, const Result *result, Error *err)
{
    if (send_text(follower, 0, NULL, 0, err) < 0 || send_text(follower, 1, NULL, 0, err) < 0)
        return -1;
    json_t *report = result_to_json(result, false);
    json_object_set_new(report, "stdout_truncated", json_false());
    json_object_set_new(report, "stderr_truncated", json_false());
    json_write_open(&follower->line, NULL,
                    json_pack("{ss so}", "type", "result", "result", report));
    return send_event(follower, NULL, 0, err);
}

static int answer(HttpCall *call, Process *process, Streaming streaming, Error *err)
{
    CLEANUP(follower_free) Follower follower = {call, streaming};
    if (streaming)
        call_begin_stream(call, streaming == STREAMING_TEXT ? "application/x-ndjson"
                                                            : "application/octet-stream");
    if (follow(&follower, process, err) < 0)
        return -1;
    const Result *result = hutch_process_wait(process, 0);
    return streaming ? end_stream(&follower, result, err) : reply_with_result(call, result, err);
}

static Process *start_fresh(const Site *site, const Command *command, const char *image, Error *err)
{
    if (!image)
        return fresh_start(site->policy, command, err);
    AUTO_JSON json_t *variant = check_memory(json_pack("{ss}", "image", image), err);
    CLEANUP(policy_release)
    Policy *policy = variant ? variant_policy(site, site->policy, variant, err) : NULL;
    return policy ? fresh_start(policy, command, err) : NULL;
}

/* Only the sandbox knows whether it has an image, and so whether a request may name a user. */
static int fail_to_start(const Command *command, Error *err)
{
    if (command && policy_has(command->options, OPT_USER) && same(err->code, "policy"))
        error_set_code(err, "ceiling");
    return -1;
}

int api_run(HttpCall *call, Error *err)
{
    Streaming streaming = STREAMING_OFF;
    const char *image;
    AUTO_COMMAND Command *command = command_from_call(call, &streaming, &image, err);
    AUTO_PROCESS Process *process =
        command ? start_fresh(call_site(call), command, image, err) : NULL;
    return process ? answer(call, process, streaming, err) : fail_to_start(command, err);
}

int api_exec(HttpCall *call, Error *err)
{
    Streaming streaming = STREAMING_OFF;
    AUTO_COMMAND Command *command = command_from_call(call, &streaming, NULL, err);
    AUTO_SANDBOX Sandbox *workspace = command ? served_sandbox(call, err) : NULL;
    if (!workspace)
        return -1;
    liveness_heed_timeout(workspace, command);
    AUTO_PROCESS Process *process = process_start(workspace, command, err);
    return process ? answer(call, process, streaming, err) : fail_to_start(command, err);
}
