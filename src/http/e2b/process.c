/* The service process.Process. */
#include <signal.h>

#include "base/text.h"
#include "http/api/command.h"
#include "http/e2b/call.h"
#include "http/e2b/commands.h"
#include "http/e2b/connect.h"

enum {
    /* A write that waits for room looks this often whether its client is still there. */
    WRITE_INTERVAL_MS = 100,
};

/* Starting */

static int read_size(const json_t *pty, int64_t *columns, int64_t *rows, Error *err)
{
    *columns = 80;
    *rows = 24;
    return field_number(field_of(pty, "size"), "cols", 1, UINT16_MAX, columns, err)
               ?: field_number(field_of(pty, "size"), "rows", 1, UINT16_MAX, rows, err);
}

static int give_terminal(Command *command, const json_t *pty, Error *err)
{
    int64_t columns;
    int64_t rows;
    command->input_open = true;
    return read_size(pty, &columns, &rows, err)
               ?: command_set(command, "terminal",
                              arena_printf(&command->arena, "%dx%d", (int)columns, (int)rows), err);
}

/* As at E2B, the call's time-out ends the command too. The server's own is never raised by it. */
static int limit_time(const E2bCall *call, Command *command, Error *err)
{
    uint64_t deadline_us = connect_deadline_us(call->http);
    uint64_t timeout_us = deadline_us - MIN(deadline_us, now_us());
    if (!deadline_us || timeout_us >= call_site(call->http)->ceiling.timeout_us)
        return 0;
    /* A little later, so that the client hears of its deadline and not of our limit. */
    return policy_store(
        command->options, OPT_TIMEOUT,
        (Value){.number = MIN(timeout_us + 50 * 1000, call_site(call->http)->ceiling.timeout_us)},
        err);
}

static Command *command_of_words(const json_t *config, Error *err)
{
    AUTO_VEC Strings argv = {0};
    const char *program = body_text(field_of(config, "cmd"), "process.cmd", err);
    const json_t *words = field_of(config, "args");
    bool has_words = words && (!json_is_array(words) || json_array_size(words) > 0);
    vec_push(&argv, program);
    if (!program || (has_words && body_texts(words, "process.args", &argv, err) < 0))
        return NULL;
    return check_memory(vec_push(&argv, NULL) ? command_new(argv.items) : NULL, err);
}

static int configure(E2bCall *call, Command *command, const json_t *config, Error *err)
{
    const char *cwd = "";
    const json_t *pty = field_of(call->message, "pty");
    AUTO_JSON json_t *env = field_env(call, config, "envs", err);
    /* The sandbox's own time-out says how long it is in use. */
    command->background = command->input_open = true;
    if (!env || command_take_env(command, env, err) < 0 ||
        field_text(config, "cwd", &cwd, err) < 0 || !(cwd = e2b_path(call, cwd, err)) ||
        field_flag(call->message, "stdin", &command->input_open, err) < 0)
        return -1;
    /* The output is sent as it comes, so the Result need keep none of it. */
    return command_set(command, "cwd", cwd, err)
               ?: command_set(command, "max_output", "1", err)
               ?: limit_time(call, command, err)
               ?: pty ? give_terminal(command, pty, err) : 0;
}

int e2b_start_process(E2bCall *call, Error *err)
{
    json_t *config = field_of(call->message, "process");
    const char *tag = NULL;
    AUTO_COMMAND Command *command = command_of_words(config, err);
    if (!command || configure(call, command, config, err) < 0 ||
        field_text(call->message, "tag", &tag, err) < 0)
        return -1;
    AUTO_JSON json_t *info = json_pack("{so ss*}", "config", json_deep_copy(config), "tag", tag);
    if (!info)
        return fail_memory(err);
    return commands_run(call, command, info, field_of(call->message, "pty"), err);
}

/* One that runs */

static Running *selected_in(const E2bCall *call, const json_t *message, Error *err)
{
    return commands_find(call->sandbox.live, field_of(message, "process"), err);
}

int e2b_follow_process(E2bCall *call, Error *err)
{
    AUTO_RUNNING Running *running = selected_in(call, call->message, err);
    return running ? commands_follow(call->http, running, err) : -1;
}

int e2b_list_processes(E2bCall *call, Error *err)
{
    return e2b_reply(call, json_pack("{so}", "processes", commands_list(call->sandbox.live)), err);
}

int e2b_signal(E2bCall *call, Error *err)
{
    const json_t *signal = field_of(call->message, "signal");
    const char *name = json_string_value(signal) ?: "";
    int number = same(name, "SIGNAL_SIGKILL")   ? SIGKILL
                 : same(name, "SIGNAL_SIGTERM") ? SIGTERM
                                                : (int)json_integer_value(signal);
    if (number != SIGKILL && number != SIGTERM)
        return fail(err, "request", "signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
    AUTO_RUNNING Running *running = selected_in(call, call->message, err);
    if (!running)
        return -1;
    hutch_process_signal(running->process, number);
    /* So that a list right after a kill does not have it. */
    if (number == SIGKILL)
        wait_readable(running->ended.fd, call_cancel_fd(call->http), 1000);
    return e2b_reply(call, json_object(), err);
}

int e2b_resize(E2bCall *call, Error *err)
{
    int64_t columns;
    int64_t rows;
    AUTO_RUNNING Running *running = selected_in(call, call->message, err);
    if (!running || read_size(field_of(call->message, "pty"), &columns, &rows, err) < 0)
        return -1;
    if (field_of(call->message, "pty") &&
        process_resize(running->process, (int)columns, (int)rows, err) < 0)
        return blame_request(err);
    return e2b_reply(call, json_object(), err);
}

/* Input */

static int write_input(E2bCall *call, Running *running, const json_t *input, Error *err)
{
    const char *key = running->has_pty ? "pty" : "stdin";
    const char *encoded = body_text(field_of(input, key), key, err);
    AUTO_BUF Buf bytes = {0};
    if (!encoded || !base64_add_decoded(&bytes, encoded))
        return fail(err, "request", "the input of this command is base64 under \"%s\"", key);
    if (!running->has_input) {
        fail(err, "conflict", "the command was started without stdin");
        return with_fix(err, "run it with the option stdin");
    }
    for (size_t done = 0; done < bytes.size;) {
        if (is_readable(call_cancel_fd(call->http)))
            return fail_cancelled(err);
        ssize_t count = process_write(running->process, bytes.data + done, bytes.size - done,
                                      WRITE_INTERVAL_MS, err);
        if (count == -1)
            return fail(err, "conflict", "the command's input is closed");
        done += (size_t)MAX(count, 0);
    }
    return bytes.failed ? fail_memory(err) : 0;
}

int e2b_send_input(E2bCall *call, Error *err)
{
    AUTO_RUNNING Running *running = selected_in(call, call->message, err);
    if (!running || write_input(call, running, field_of(call->message, "input"), err) < 0)
        return -1;
    return e2b_reply(call, json_object(), err);
}

static int take_input_event(E2bCall *call, const json_t *event, Running **running, Error *err)
{
    if (field_of(event, "start") && !*running)
        return (*running = selected_in(call, field_of(event, "start"), err)) ? 0 : -1;
    if (field_of(event, "data") && *running)
        return write_input(call, *running, field_of(field_of(event, "data"), "input"), err);
    return field_of(event, "keepalive") ? 0
                                        : fail(err, "request", "one start comes first, then data");
}

/* Takes the messages that are whole off the front of `waiting`. */
static int take_input_events(E2bCall *call, Buf *waiting, Running **running, Error *err)
{
    uint64_t limit = call_site(call->http)->settings.max_body;
    for (size_t offset = 0;;) {
        AUTO_JSON json_t *event = NULL;
        int found = connect_next(waiting->data, waiting->size, &offset, limit, &event, err);
        if (found == 0)
            buf_drop_front(waiting, offset);
        if (found <= 0 || (found = take_input_event(call, event, running, err)) < 0)
            return found;
    }
}

int e2b_stream_input(E2bCall *call, Error *err)
{
    AUTO_RUNNING Running *running = NULL;
    AUTO_BUF Buf piece = {0};
    AUTO_BUF Buf waiting = {0};
    for (ssize_t count; (count = call_read(call->http, &piece, err)) != 0;) {
        buf_add(&waiting, piece.data, piece.size);
        if (count < 0 || (waiting.failed ? fail_memory(err)
                                         : take_input_events(call, &waiting, &running, err)) < 0)
            return -1;
    }
    if (waiting.size > 0)
        return fail(err, "request", "the last message is cut short");
    AUTO_BUF Buf reply = {0};
    connect_add(&reply, 0, json_object());
    connect_add(&reply, CONNECT_END, json_object());
    return call_reply(call->http, 200, TYPE_CONNECT, &reply, err);
}

int e2b_close_input(E2bCall *call, Error *err)
{
    AUTO_RUNNING Running *running = selected_in(call, call->message, err);
    if (!running)
        return -1;
    hutch_process_close_input(running->process);
    return e2b_reply(call, json_object(), err);
}
