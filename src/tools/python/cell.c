#include "tools/python/cell.h"

#include <signal.h>

#include "base/clock.h"
#include "base/path.h"
#include "os/holding.h"
#include "sandbox/denied/denied.h"
#include "tools/python/protocol.h"
#include "tools/python/results.h"

enum {
    GRACE_US = 3000000,       /* for a cell to end after its interrupt */
    START_TIME_US = 30000000, /* that an interpreter has at least, to import IPython */
};

typedef struct {
    Notebook *notebook;
    Watch watch;
    Limits limits;
    Result *result;
    Capture captures[2];
    Results results;

    uint64_t last_output_us;
    uint64_t deadline_us;
    uint64_t interrupted_us; /* 0 until then */
    bool has_begun;
} Cell;

static bool take_output(void *context, hutch_stream stream, const char *data, size_t size)
{
    Cell *cell = context;
    capture_add(&cell->captures[stream == HUTCH_STDERR], data, size);
    cell->last_output_us = now_us();
    return true;
}

/* The interpreter's start is no part of a cell's time. */
static void start_clock(Cell *cell)
{
    uint64_t least = cell->notebook->is_ready ? 0 : START_TIME_US;
    cell->last_output_us = now_us();
    cell->deadline_us = cell->last_output_us + MAX(cell->limits.timeout_us, least);
}

static uint64_t idle_deadline(const Cell *cell)
{
    uint64_t patience = cell->notebook->is_ready ? cell->limits.idle_timeout_us : 0;
    return patience ? cell->last_output_us + patience : 0;
}

/* Between cells the interpreter ignores SIGINT, so an early one has to wait for PYTHON_BEGUN. */
static void send_interrupt(Cell *cell)
{
    if (!cell->interrupted_us || !cell->has_begun)
        return;
    cell->notebook->was_interrupted = true;
    hutch_process_signal(cell->watch.process, SIGINT);
}

static void interrupt(Cell *cell, Status status, const char *limit, uint64_t limit_value)
{
    if (cell->interrupted_us)
        return;
    cell->interrupted_us = now_us();
    cell->result->status = status;
    cell->result->limit = limit;
    cell->result->limit_value = limit_value;
    if (!cell->notebook->is_ready)
        hutch_process_signal(cell->watch.process, SIGKILL);
    send_interrupt(cell);
}

static int take_end(Cell *cell, const Frame *frame)
{
    CellEnd end;
    if (frame->body.size != sizeof end)
        return -1;
    memcpy(&end, frame->body.data, sizeof end);
    cell->result->exit_code = cell->interrupted_us ? -1 : (int)(end.exit_code & 0xff);
    cell->result->cpu_us = MIN(end.cpu_us, INT64_MAX);
    cell->result->peak_memory = MIN(end.peak_memory, INT64_MAX);
    return 1;
}

/* Returns 1 at the cell's end, 0 if more is to come, and -1 if nothing can. */
static int take_frame(Cell *cell, Frame *frame)
{
    Notebook *notebook = cell->notebook;
    int outcome = frame_receive_some(notebook->channel, frame, PYTHON_MAX_FRAME);
    if (outcome <= 0)
        return outcome;
    if (frame->head.type == PYTHON_DONE)
        return take_end(cell, frame);
    if (frame->head.type == PYTHON_STARTED && !notebook->is_ready) {
        notebook->is_ready = true;
        start_clock(cell);
    } else if (frame->head.type == PYTHON_BEGUN && !cell->has_begun) {
        cell->has_begun = true;
        send_interrupt(cell);
    } else if (!results_take(&cell->results, frame, notebook->channel)) {
        return -1;
    }
    cell->last_output_us = now_us();
    frame_clear(frame);
    return 0;
}

/* Sends the request once the interpreter is ready. Returns whether that came through. */
static bool follow(Cell *cell, const Buf *request)
{
    AUTO_FRAME Frame frame = {0};
    int channel = cell->notebook->channel;
    for (;;) {
        if (request && cell->notebook->is_ready &&
            frame_send(channel, PYTHON_CELL, TAKE(request), NULL, 0) < 0)
            return false;
        uint64_t deadline = cell->interrupted_us ? cell->interrupted_us + GRACE_US
                                                 : earliest(cell->deadline_us, idle_deadline(cell));
        WatchEvent event = watch_next(&cell->watch, channel, deadline);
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
    /* Who cancels a call may never read its reply. */
    if (result->status == STATUS_CANCELLED && cell->notebook->is_ready)
        notebook_tell(cell->notebook, "the last call was cancelled and did not stop, so this code "
                                      "ran in a new interpreter, without the earlier variables");
    AUTO_RESULT Result *end = notebook_end(cell->notebook, cell->interrupted_us ? 0 : 1000);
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

static json_int_t count_cell(Notebook *notebook)
{
    HOLDING(&notebook->lock);
    return (json_int_t)++notebook->execution_count;
}

static void write_request(const Cell *cell, json_int_t count, Buf *out)
{
    const ToolCall *call = cell->watch.call;
    AUTO_ARENA Arena arena = {0};
    const char *cwd = call_folder(cell->results.toolbox, call, &arena);
    AUTO_JSON json_t *request =
        json_pack("{ss sI so* sO* sb}", "code", call_text(call, "code"), "count", count, "cwd",
                  cwd ? json_text(cwd) : NULL, "env", call_value(call, "env"), "follows_interrupt",
                  cell->notebook->was_interrupted);
    out->failed = !request;
    json_add(out, request, false);
}

static void run_cell(Cell *cell)
{
    Notebook *notebook = cell->notebook;
    Result *result = cell->result;
    if (notebook->news.size > 0)
        report_warn(result, buf_text(&notebook->news));
    json_int_t count = count_cell(notebook);
    json_object_set_new(result->extra, "notebook", json_string(notebook->name));
    json_object_set_new(result->extra, "execution_count", json_integer(count));

    AUTO_BUF Buf request = {0};
    write_request(cell, count, &request);
    notebook->was_interrupted = false;
    cell->watch.process = notebook->process;
    uint64_t began = now_us();
    start_clock(cell);
    bool lives = follow(cell, &request);
    watch_drain(&cell->watch);
    watch_flush(&cell->watch);
    result->wall_us = now_us() - began;
    process_report_since(notebook->process, began, result);
    results_warn(&cell->results, result);
    if (result->status != STATUS_CANCELLED)
        buf_free(&notebook->news);
    if (!lives)
        note_loss(cell);
    else if (cell->interrupted_us)
        report_warn(result, "the code was interrupted; the variables are kept");
}

static json_t *run_in_turn(Cell *cell, Error *err)
{
    Notebook *notebook = cell->notebook;
    Toolbox *toolbox = notebook->template->toolbox;
    if (notebook->is_removed) {
        fail(err, "no_notebook", "the notebook was removed before this code ran");
        return NULL;
    }
    AUTO_CHANGE_SEARCH ChangeSearch search;
    change_search_begin(&search, toolbox);
    if (notebook_start(notebook, cell->watch.call, cell->limits, err) < 0)
        return NULL;
    run_cell(cell);
    for (size_t i = 0; i < 2; i++)
        capture_finish(&cell->captures[i], &cell->result->output[i]);
    if (notebook->process)
        denied_report_stretch(notebook->process, cell->result);
    return report_reply(toolbox, cell->watch.call, cell->result, &search, &cell->results.shown);
}

json_t *cell_run(Notebook *notebook, const ToolCall *call, Error *err)
{
    Toolbox *toolbox = notebook->template->toolbox;
    AUTO_RESULT Result *result = result_new();
    Cell cell = {notebook, .limits = call_limits(toolbox, call), result};
    cell.watch = (Watch){.call = call, .sink = take_output, .context = &cell};
    cell.captures[0].limit = cell.captures[1].limit = cell.limits.max_output;
    cell.results = (Results){toolbox, &cell.watch, cell.captures, .shown.is_cell = true};
    if (!result ||
        turn_take(&notebook->turn, call->cancel_fd, now_us() + cell.limits.timeout_us, err) < 0)
        return NULL;
    json_t *reply = run_in_turn(&cell, err);
    drain_begin(&notebook->drain, notebook->process);
    turn_give(&notebook->turn);
    results_free(&cell.results);
    return reply;
}
