#include "tools/python/notebook.h"
#include "sandbox/denied/denied.h"

#include <signal.h>

#include "base/clock.h"
#include "sandbox/capture.h"
#include "tools/files/image.h"
#include "tools/python/protocol.h"
#include "tools/run/report.h"
#include "wire/frame.h"

enum {
    GRACE_US = 3000000, /* for a cell to end after its interrupt */
    MOST_FIGURE = 64 * MIB,
};

static const char source[] = {
#include "tools/python/notebook.py.h"
    '\0'};

typedef struct {
    Notebook *notebook;
    Watch watch;
    Limits limits;
    Result *result;
    Capture captures[2];
    json_t *figures;

    uint64_t last_output_us;
    uint64_t deadline_us;
    uint64_t interrupted_us; /* 0 until then */
} Cell;

int notebook_init(Notebook *notebook, Template *template)
{
    *notebook = (Notebook){.template = template, .channel = -1};
    return turn_open(&notebook->turn);
}

void notebook_destroy(Notebook *notebook)
{
    close_fd(&notebook->channel);
    hutch_process_free(notebook->process);
    wakeup_close(&notebook->turn);
}

/* Its channel may close a moment before its end is known, and that end should be reported. */
static Result *stop(Notebook *notebook, int patience_ms)
{
    if (!hutch_process_wait(notebook->process, patience_ms))
        hutch_process_cancel(notebook->process);
    close_fd(&notebook->channel);
    return process_finish(TAKE(notebook->process));
}

static int start(Cell *cell, Error *err)
{
    Notebook *notebook = cell->notebook;
    if (notebook->process && hutch_process_wait(notebook->process, 0)) {
        result_free(stop(notebook, 0));
        report_warn(cell->result, "the interpreter ended after the last call, so this code ran in "
                                  "a new one, without the earlier variables");
    }
    if (notebook->process)
        return process_begin_stretch(notebook->process, err);
    Limits limits = cell->limits;
    limits.timeout_us = limits.idle_timeout_us = 0;
    limits.max_output = KIB;
    AUTO_BUF Buf note = {0};
    Script script = {.source = source, .limits = &limits, .is_notebook = true, .note = &note};
    notebook->process = template_run(notebook->template, cell->watch.call, &script, err);
    if (!notebook->process)
        return -1;
    notebook->channel = script.channel;
    if (note.size > 0)
        report_warn(cell->result, buf_text(&note));
    return 0;
}

static bool take_output(void *context, hutch_stream stream, const char *data, size_t size)
{
    Cell *cell = context;
    capture_add(&cell->captures[stream == HUTCH_STDERR], data, size);
    cell->last_output_us = now_us();
    return true;
}

static uint64_t idle_deadline(const Cell *cell)
{
    return cell->limits.idle_timeout_us ? cell->last_output_us + cell->limits.idle_timeout_us : 0;
}

static void interrupt(Cell *cell, Status status, const char *limit, uint64_t limit_value)
{
    if (cell->interrupted_us)
        return;
    cell->interrupted_us = now_us();
    cell->result->status = status;
    cell->result->limit = limit;
    cell->result->limit_value = limit_value;
    hutch_process_signal(cell->watch.process, SIGINT);
}

/* Returns 1 at the cell's end, 0 if more is to come, and -1 if nothing can. */
static int take_frame(Cell *cell, Frame *frame)
{
    int outcome = frame_receive_some(cell->notebook->channel, frame, MOST_FIGURE);
    if (outcome <= 0)
        return outcome;
    if (frame->head.type == PYTHON_FIGURE) {
        if (json_array_size(cell->figures) < IMAGES_MAX_COUNT)
            json_array_append_new(cell->figures, json_raw(&frame->body));
        frame_clear(frame);
        return 0;
    }
    CellEnd end;
    if (frame->head.type != PYTHON_DONE || frame->body.size != sizeof end)
        return -1;
    memcpy(&end, frame->body.data, sizeof end);
    cell->result->exit_code = cell->interrupted_us ? -1 : (int)(end.exit_code & 0xff);
    cell->result->cpu_us = MIN(end.cpu_us, INT64_MAX);
    cell->result->peak_memory = MIN(end.peak_memory, INT64_MAX);
    return 1;
}

/* Returns whether the interpreter came through. */
static bool follow(Cell *cell)
{
    AUTO_FRAME Frame frame = {0};
    for (;;) {
        uint64_t deadline = cell->interrupted_us ? cell->interrupted_us + GRACE_US
                                                 : earliest(cell->deadline_us, idle_deadline(cell));
        WatchEvent event = watch_next(&cell->watch, cell->notebook->channel, deadline);
        int outcome = event == WATCH_READABLE ? take_frame(cell, &frame) : 0;
        if (outcome != 0)
            return outcome > 0;
        if (event == WATCH_ENDED || (cell->interrupted_us && ms_until(deadline) == 0))
            return false;
        if (event == WATCH_CANCELLED)
            interrupt(cell, STATUS_CANCELLED, NULL, 0);
        else if (ms_until(cell->deadline_us) == 0)
            interrupt(cell, STATUS_TIMEOUT, "timeout", cell->limits.timeout_us);
        else if (ms_until(idle_deadline(cell)) == 0)
            interrupt(cell, STATUS_TIMEOUT, "idle_timeout", cell->limits.idle_timeout_us);
    }
}

static void note_loss(Cell *cell)
{
    Result *result = cell->result;
    AUTO_RESULT Result *end = stop(cell->notebook, cell->interrupted_us ? 0 : 1000);
    result->exit_code = -1;
    if (!cell->interrupted_us) {
        result->status = end->status;
        result->exit_code = end->exit_code;
        result->signal = end->signal;
        result->limit = end->limit;
        result->limit_value = end->limit_value;
        result->peak_memory = end->peak_memory;
        result->has_error = end->has_error;
        result->error = end->error;
    }
    report_warn(result, "the interpreter has ended, and its variables are gone; the next "
                        "persistent call starts a new one");
}

static void run_cell(Cell *cell)
{
    Notebook *notebook = cell->notebook;
    AUTO_BUF Buf code = {0};
    buf_puts(&code, call_text(cell->watch.call, "code"));
    cell->watch.process = notebook->process;
    uint64_t began = cell->last_output_us = now_us();
    cell->deadline_us = began + cell->limits.timeout_us;

    bool lives = frame_send(notebook->channel, PYTHON_CELL, &code, NULL, 0) == 0 && follow(cell);
    watch_drain(&cell->watch);
    cell->result->wall_us = now_us() - began;
    process_report_since(notebook->process, began, cell->result);
    if (!lives)
        note_loss(cell);
    else if (cell->interrupted_us)
        report_warn(cell->result, "the code was interrupted; the variables are kept");
}

static json_t *cell_reply(Cell *cell, ChangeSearch *search)
{
    for (size_t i = 0; i < 2; i++)
        capture_finish(&cell->captures[i], &cell->result->output[i]);
    if (cell->notebook->process)
        denied_report_stretch(cell->notebook->process, cell->result);
    return report_reply(cell->notebook->template->toolbox, cell->result, search, cell->figures);
}

json_t *notebook_run(Notebook *notebook, const ToolCall *call, Error *err)
{
    Toolbox *toolbox = notebook->template->toolbox;
    AUTO_RESULT Result *result = result_new();
    AUTO_JSON json_t *figures = json_array();
    Cell cell = {notebook, .limits = call_limits(toolbox, call), result, .figures = figures};
    cell.watch = (Watch){.call = call, .sink = take_output, .context = &cell};
    cell.captures[0].limit = cell.captures[1].limit = cell.limits.max_output;
    if (!result ||
        turn_take(&notebook->turn, call->cancel_fd, now_us() + cell.limits.timeout_us, err) < 0)
        return NULL;
    AUTO_CHANGE_SEARCH ChangeSearch search;
    change_search_begin(&search, toolbox);
    json_t *reply = NULL;
    if (start(&cell, err) == 0) {
        run_cell(&cell);
        reply = cell_reply(&cell, &search);
    }
    turn_give(&notebook->turn);
    return reply;
}
