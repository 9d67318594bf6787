
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "base/text.h"
#include "os/holding.h"
#include "tools/delegate.h"
#include "tools/parts.h"
#include "tools/run/clip.h"
#include "tools/run/redraw.h"
#include "tools/run/report.h"
#include "tools/run/settings.h"

enum {
    COMMAND_SHOWN = 200, /* characters */
    LONGEST_WAIT_S = 24 * 3600,
};

typedef struct {
    Toolbox *toolbox;
    const ToolCall *call;
    int id;
    Patience patience;
} JobCall;

json_t *job_start_reply(Toolbox *toolbox, Command *command, Error *err)
{
    command->input_open = command->input.size == 0;
    int id = jobs_start(toolbox->jobs, command, err);
    if (id < 0)
        return NULL;
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "started job %d; the job tool reads its output, feeds it or ends it", id);
    return reply_new(&text, json_pack("{si sb}", "id", id, "running", true));
}

/* Returns how far the log has been read, and moves that on to `offset`. */
static uint64_t advance_cursor(const JobCall *job, uint64_t offset)
{
    char key[16];
    snprintf(key, sizeof key, "%d", job->id);
    HOLDING(&job->toolbox->lock);
    uint64_t old = (uint64_t)json_get_integer(job->toolbox->cursors, key);
    if (offset > old)
        json_object_set_new(job->toolbox->cursors, key, json_integer((json_int_t)offset));
    return old;
}

static void add_state(Buf *text, const json_t *description)
{
    const json_t *result = json_object_get(description, "result");
    const char *status = json_get_text(result, "status");
    int signal = (int)json_get_integer(result, "signal");
    buf_printf(text, "job %d ", (int)json_get_integer(description, "id"));
    if (json_get_flag(description, "running"))
        buf_puts(text, "is running");
    else if (!status)
        buf_puts(text, "ended with the workspace");
    else if (same(status, "exited"))
        buf_printf(text, "has ended: exit code %d", (int)json_get_integer(result, "exit_code"));
    else if (same(status, "signaled"))
        buf_printf(text, "has ended: signal %d%s", signal,
                   signal == SIGKILL ? ", which a restore or a stop of the sandbox sends too" : "");
    else
        buf_printf(text, "has ended: %s", status);
    if (json_get_text(result, "limit"))
        buf_printf(text, " (%s)", json_get_text(result, "limit"));
}

static json_t *output_reply(const JobCall *job, json_t *description, Output *output, uint64_t lost,
                            Error *err)
{
    output->total = output->kept.size;
    json_t *result = json_object_get(description, "result");

    AUTO_BUF Buf text = {0};
    add_state(&text, description);
    report_add_denied(&text, json_object_get(result, "denied"));
    report_add_news(&text, job->toolbox, json_object_get(result, "warnings"));
    if (lost > 0)
        buf_printf(&text, "\nnote: %" PRIu64 " earlier bytes are gone from its log", lost);
    if (output->kept.size == 0)
        buf_puts(&text, "\nno new output");
    json_t *fields = json_pack("{si sb sn sn sI sO?}", "id", job->id, "running",
                               json_get_flag(description, "running"), "output", "output_file",
                               "lost_bytes", (json_int_t)lost, "result", result);
    size_t room = call_room(job->call);
    json_t *request =
        json_pack("{sI sb so so s[o]}", "room", (json_int_t)room, "is_brief",
                  (job->call->flags & CALL_IS_BRIEF) != 0, "head", json_raw(&text), "fields",
                  fields, "streams", report_stream("output", "new output", output, room));
    return delegate_render(job->toolbox, request, output, err);
}

static json_t *read_job(const JobCall *job, Error *err)
{
    uint64_t from = advance_cursor(job, 0);
    uint64_t offset = from;
    Output output = {0};
    AUTO_JSON json_t *description = jobs_read(job->toolbox->jobs, job->id, LOG_END, &offset,
                                              JOB_LOG_SIZE, &output.kept, job->patience, err);
    json_t *reply = NULL;
    if (description) {
        uint64_t lost = offset - from - output.kept.size;
        size_t held_back = json_get_flag(description, "running")
                               ? redraw_unfinished(buf_text(&output.kept), output.kept.size)
                               : 0;
        if (held_back > 0)
            buf_resize(&output.kept, output.kept.size - held_back);
        advance_cursor(job, offset - held_back);
        reply = output_reply(job, description, &output, lost, err);
    }
    buf_free(&output.kept);
    return reply;
}

static json_t *wait_for_job(const JobCall *job, Error *err)
{
    AUTO_JSON json_t *description = jobs_wait(job->toolbox->jobs, job->id, job->patience, err);
    JobCall at_once = *job;
    at_once.patience.timeout_ms = 0;
    return description ? read_job(&at_once, err) : NULL;
}

static json_t *write_to_job(const JobCall *job, Error *err)
{
    size_t size;
    const char *input = call_bytes(job->call, "input", &size);
    if (!input) {
        fail(err, "bad_argument", "the action \"write\" needs the argument \"input\"");
        return NULL;
    }
    ssize_t taken = jobs_write(job->toolbox->jobs, job->id, input, size, job->patience, err);
    if (taken >= 0 && (size_t)taken < size) {
        fail(err, "busy", "job %d took only the first %zd of %zu bytes", job->id, taken, size);
        with_fix(err, "read its output to see what it waits for, then send the rest");
        return NULL;
    }
    return taken < 0 ? NULL : read_job(job, err);
}

static json_t *close_job_input(const JobCall *job, Error *err)
{
    return jobs_close_input(job->toolbox->jobs, job->id, err) < 0 ? NULL : wait_for_job(job, err);
}

static json_t *resize_job(const JobCall *job, Error *err)
{
    int columns = (int)call_number(job->call, "columns", 0);
    int rows = (int)call_number(job->call, "rows", 0);
    return jobs_resize(job->toolbox->jobs, job->id, columns, rows, err) < 0 ? NULL
                                                                            : read_job(job, err);
}

static json_t *kill_job(const JobCall *job, Error *err)
{
    return jobs_kill(job->toolbox->jobs, job->id, 0, err) < 0 ? NULL : wait_for_job(job, err);
}

/* For a shell's job, its command line alone. */
static void add_command(Buf *out, const json_t *words)
{
    size_t count = json_array_size(words);
    bool in_shell = count == 4 && same(json_text_at(words, 1) ?: "", "-c") &&
                    same(json_text_at(words, 2) ?: "", "--");
    for (size_t i = in_shell ? 3 : 0; i < count; i++)
        buf_printf(out, "%s%s", out->size ? " " : "", json_text_at(words, i) ?: "?");
    if (out->size > 0)
        buf_resize(out, characters_size(out->data, out->size, COMMAND_SHOWN));
}

static json_t *list_jobs(const JobCall *job, Error *err)
{
    AUTO_JSON json_t *all = jobs_list(job->toolbox->jobs, err);
    if (!all)
        return NULL;
    AUTO_BUF Buf text = {0};
    json_t *listed = json_array();
    size_t index;
    json_t *description;
    json_array_foreach (all, index, description) {
        AUTO_BUF Buf command = {0};
        add_command(&command, json_object_get(description, "command"));
        add_state(&text, description);
        buf_puts(&text, "; ");
        text_add_printable(&text, buf_text(&command));
        buf_putc(&text, '\n');
        json_array_append_new(listed,
                              json_pack("{sO sb so}", "id", json_object_get(description, "id"),
                                        "running", json_get_flag(description, "running"), "command",
                                        json_text(buf_text(&command))));
    }
    if (text.size == 0)
        buf_puts(&text, "there are no jobs");
    return reply_new(&text, json_pack("{so}", "jobs", listed));
}

static const struct {
    const char *name;
    double patience_s;
    json_t *(*act)(const JobCall *job, Error *err);
} actions[] = {
    {"read", 1, read_job},         {"wait", 300, wait_for_job}, {"write", 1, write_to_job},
    {"close", 1, close_job_input}, {"kill", 30, kill_job},      {"list", 0, list_jobs},
    {"resize", 0, resize_job},
};

static json_t *run_job(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    const char *name = call_text(call, "action") ?: (call_text(call, "input") ? "write" : "read");
    size_t chosen = 0;
    while (chosen + 1 < COUNT(actions) && !same(actions[chosen].name, name))
        chosen++;
    double id = call_number(call, "id", -1);
    if (id < 0 && !same(name, "list")) {
        fail(err, "bad_argument", "the argument \"id\" is missing");
        with_fix(err, "the action \"list\" shows the jobs");
        return NULL;
    }
    if (call_text(call, "input") && !same(name, "write")) {
        fail(err, "bad_argument", "\"input\" goes with the action \"write\"");
        return NULL;
    }
    double seconds = MIN(call_number(call, "timeout", actions[chosen].patience_s), LONGEST_WAIT_S);
    JobCall job = {toolbox, call, (int)MIN(id, INT_MAX), {(int)(seconds * 1000), call->cancel_fd}};
    return actions[chosen].act(&job, err);
}

static const Parameter parameters[] = {
    {"id", PARAMETER_COUNT, false, "The job's number. Every action but list needs it."},
    {"action", PARAMETER_TEXT, false,
     "read (the default) waits for new output, wait for the end. write sends `input`, close ends "
     "the input, kill ends the job and all that it started, list shows all jobs, resize sets its "
     "terminal's size.",
     "read|wait|write|close|kill|list|resize"},
    {"input", PARAMETER_BYTES, false, "For write. End a line with \\n."},
    {"columns", PARAMETER_COUNT, false, "For resize.", .most = 10000},
    {"rows", PARAMETER_COUNT, false, "For resize.", .most = 10000},
    {"timeout", PARAMETER_SECONDS, false,
     "How many seconds to wait at most: by default 1, and 300 for wait. The job runs on."},
    MAX_CHARACTERS_PARAMETER,
    {0},
};

const Tool job_tool = {
    .name = "job",
    .title = "Follow a background job",
    .description = "Read, feed or end a job that shell started with `background`. Returns whether "
                   "it still runs, and its output since the last call.",
    .traits = TOOL_DESTRUCTIVE,
    .parameters = parameters,
    .result_schema = "{" JOB_SCHEMA_FIELDS ", \"output\": {\"type\": \"string\"},"
                     "\"output_file\": {\"type\": [\"string\", \"null\"]},"
                     "\"lost_bytes\": {\"type\": \"integer\"},"
                     "\"result\": {\"type\": [\"object\", \"null\"]},"
                     "\"jobs\": {\"type\": \"array\"}}",
    .run = run_job,
};
