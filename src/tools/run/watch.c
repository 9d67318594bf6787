#include "tools/run/watch.h"

#include <poll.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    NOTE_EVERY_US = 1000000,
    BRIEF_NOTE_EVERY_US = 100000, /* while output comes */
    LONGEST_TIMEOUT_S = 30 * 24 * 3600,
    PIECE_SIZE = 65536,
    MOST_PIECES_WAITING = 64, /* more than two pipes hold; a flood must not keep a drain going */
};

Limits call_limits(const Toolbox *toolbox, const ToolCall *call)
{
    const Plan *plan = sandbox_plan(toolbox->sandbox);
    Limits limits = tool_limits(plan);
    double seconds = call_number(call, "timeout", 0);
    if (seconds > 0)
        limits.timeout_us = earliest((uint64_t)(MIN(MAX(seconds, 0.001), LONGEST_TIMEOUT_S) * 1e6),
                                     plan->limits.timeout_us);
    return limits;
}

Command *tool_command(const Toolbox *toolbox, const char *const *argv, const Limits *limits,
                      Error *err)
{
    const Limits *usual = &sandbox_plan(toolbox->sandbox)->limits;
    const struct {
        OptionId id;
        uint64_t wanted;
        uint64_t usual;
    } settings[] = {
        {OPT_TIMEOUT, limits->timeout_us, usual->timeout_us},
        {OPT_IDLE_TIMEOUT, limits->idle_timeout_us, usual->idle_timeout_us},
        {OPT_CPU_TIME, limits->cpu_time_us, usual->cpu_time_us},
        {OPT_MEMORY, limits->memory, usual->memory},
        {OPT_PROCESSES, limits->processes, usual->processes},
        {OPT_FILE_SIZE, limits->file_size, usual->file_size},
        {OPT_MAX_OUTPUT, limits->max_output, usual->max_output},
    };
    AUTO_COMMAND Command *command = check_memory(command_new(argv), err);
    if (!command)
        return NULL;
    for (size_t i = 0; i < COUNT(settings); i++)
        if (settings[i].wanted != settings[i].usual &&
            policy_store(command->options, settings[i].id, (Value){.number = settings[i].wanted},
                         err) < 0)
            return NULL;
    return TAKE(command);
}

Command *query_command(const Toolbox *toolbox, const char *const *argv, Error *err)
{
    Limits limits = sandbox_plan(toolbox->sandbox)->limits;
    limits.timeout_us = QUERY_TIMEOUT_US;
    limits.idle_timeout_us = 0;
    limits.memory = earliest(limits.memory, GIB);
    limits.max_output = 64 * KIB;
    AUTO_COMMAND Command *command = tool_command(toolbox, argv, &limits, err);
    if (!command || command_set(command, "merge_stderr", "false", err) < 0)
        return NULL;
    return TAKE(command);
}

int command_prepare_streams(Command *command, const Toolbox *toolbox, const ToolCall *call,
                            Error *err)
{
    size_t size;
    const char *input = call_bytes(call, "stdin", &size);
    if (input)
        buf_add(&command->input, input, size);
    if (command->input.failed)
        return fail_memory(err);
    if (toolbox_variable(toolbox, "PYTHONUNBUFFERED"))
        return 0;
    return command_set(command, "env", "PYTHONUNBUFFERED=1", err);
}

static void remember_last_line(Watch *watch, const char *data, size_t size)
{
    while (size > 0 && strchr("\r\n", data[size - 1]))
        size--;
    size_t length = 0;
    while (length < MIN(size, sizeof watch->last_line - 1) &&
           !strchr("\r\n", data[size - length - 1]))
        length++;
    if (length == 0)
        return;
    memcpy(watch->last_line, data + size - length, length);
    watch->last_line[length] = '\0';
}

static void send_notice(const Watch *watch, json_t *notice)
{
    if (notice)
        watch->call->progress(watch->call->listener, notice);
    json_decref(notice);
}

static void send_text(const Watch *watch, size_t index, const char *data, size_t size)
{
    if (size > 0)
        send_notice(watch, json_pack("{ss so}", "stream", index ? "stderr" : "stdout", "text",
                                     json_text_sized(data, size)));
}

/* Keeps the end of what does not fit. */
static void hold_back(Watch *watch, size_t index, const char *data, size_t size)
{
    char *held = watch->unsent[index].data;
    size_t room = sizeof watch->unsent[index].data;
    size_t added = MIN(size, room);
    size_t kept = MIN(watch->unsent[index].size, room - added);
    memmove(held, held + watch->unsent[index].size - kept, kept);
    memcpy(held + kept, data + size - added, added);
    watch->unsent[index].size = kept + added;
}

/* No character is cut in two. */
static void stream_piece(Watch *watch, size_t index, const char *data, size_t size)
{
    if (watch->call->flags & CALL_IS_BRIEF) {
        hold_back(watch, 0, data, size);
        return;
    }
    AUTO_BUF Buf text = {0};
    buf_add(&text, watch->unsent[index].data, watch->unsent[index].size);
    buf_add(&text, data, size);
    size_t whole = text.size - utf8_unfinished(buf_text(&text), text.size);
    watch->unsent[index].size = 0;
    hold_back(watch, index, buf_text(&text) + whole, text.size - whole);
    send_text(watch, index, buf_text(&text), whole);
}

static bool has_brief_news(const Watch *watch)
{
    return watch->call->flags & CALL_IS_BRIEF && watch->unsent[0].size > 0;
}

static void send_brief_news(Watch *watch)
{
    const char *data = watch->unsent[0].data;
    size_t size = watch->unsent[0].size;
    watch->unsent[0].size = 0;
    send_notice(watch, json_pack("{so}", "message",
                                 json_text_sized(data, size - (data[size - 1] == '\n'))));
}

/* A call that ends before its first note needs none, since the reply follows at once. */
void watch_flush(Watch *watch)
{
    if (has_brief_news(watch) && watch->noted_us > watch->started_us)
        send_brief_news(watch);
    for (size_t i = 0; i < COUNT(watch->unsent) && !(watch->call->flags & CALL_IS_BRIEF); i++)
        send_text(watch, i, watch->unsent[i].data, watch->unsent[i].size);
}

/* Returns when the next note is due, or 0 if nobody listens. */
static uint64_t note_progress(Watch *watch)
{
    if (!watch->call->progress)
        return 0;
    uint64_t now = now_us();
    if (!watch->started_us)
        watch->started_us = watch->noted_us = now;
    uint64_t due = watch->noted_us + (has_brief_news(watch) ? BRIEF_NOTE_EVERY_US : NOTE_EVERY_US);
    if (now < due)
        return due;
    watch->noted_us = now;
    if (has_brief_news(watch))
        send_brief_news(watch);
    else
        send_notice(watch,
                    json_pack("{sI so}", "progress",
                              (json_int_t)((now - watch->started_us) / 1000000), "message",
                              json_text(watch->last_line[0] ? watch->last_line : "running")));
    return now + NOTE_EVERY_US;
}

/* As process_read_beside. */
static ssize_t pass_piece(Watch *watch, int timeout_ms, struct pollfd *others, bool *is_full)
{
    char piece[PIECE_SIZE];
    hutch_stream stream;
    ssize_t size =
        process_read_beside(watch->process, &stream, piece, sizeof piece, timeout_ms, others);
    if (size <= 0)
        return size;
    remember_last_line(watch, piece, (size_t)size);
    if (watch->call->flags & CALL_STREAMS)
        stream_piece(watch, stream == HUTCH_STDERR, piece, (size_t)size);
    if (watch->sink && !watch->sink(watch->context, stream, piece, (size_t)size)) {
        watch->sink = NULL;
        *is_full = true;
    }
    return size;
}

WatchEvent watch_next(Watch *watch, int fd, uint64_t deadline_us)
{
    for (;;) {
        struct pollfd waiting[PROCESS_OTHERS] = {
            {.fd = watch->cancel_seen ? -1 : watch->call->cancel_fd, .events = POLLIN},
            {.fd = fd, .events = POLLIN},
        };
        bool is_full = false;
        int patience = ms_until(earliest(deadline_us, note_progress(watch)));
        ssize_t size = pass_piece(watch, patience, waiting, &is_full);
        if (is_full)
            return WATCH_SINK_FULL;
        if (size <= 0 && size != HUTCH_AGAIN)
            return WATCH_ENDED;
        if (waiting[1].revents)
            return WATCH_READABLE;
        if (waiting[0].revents) {
            watch->cancel_seen = true;
            return WATCH_CANCELLED;
        }
        if (ms_until(deadline_us) == 0)
            return WATCH_DEADLINE;
    }
}

void watch_drain(Watch *watch)
{
    bool is_full = false;
    for (int i = 0; i < MOST_PIECES_WAITING && pass_piece(watch, 0, NULL, &is_full) > 0; i++)
        continue;
}

Result *watch_finish(Watch *watch)
{
    while (watch_next(watch, -1, 0) != WATCH_ENDED)
        hutch_process_cancel(watch->process);
    watch_flush(watch);
    return process_finish(TAKE(watch->process));
}

Result *watch_command(Toolbox *toolbox, const Command *command, Watch watch)
{
    Error err;
    watch.process = process_start(toolbox->sandbox, command, &err);
    return watch.process ? watch_finish(&watch) : result_refused(&err);
}
