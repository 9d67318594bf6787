#include "tools/python/notebook.h"

#include "base/clock.h"
#include "os/holding.h"

enum {
    END_PATIENCE_MS = 30000,
    FORK_PATIENCE_MS = 10000,
};

static const char source[] = {
#include "tools/python/cells.py.h"
#include "tools/python/cells_ipython.py.h"
#include "tools/python/checkpoint.py.h"
#include "tools/python/notebook.py.h"
    '\0'};

Notebook *notebook_new(Template *template, const char *name, const json_t *settings, Error *err)
{
    Notebook *notebook = check_memory(malloc(sizeof *notebook), err);
    if (!notebook)
        return NULL;
    *notebook = (Notebook){.template = template,
                           .name = strdup(name),
                           .settings = settings ? json_deep_copy(settings) : json_object(),
                           .channel = -1,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    int failed =
        turn_open(&notebook->turn) | turn_open(&notebook->whole) | drain_open(&notebook->drain);
    if (!failed && notebook->name && notebook->settings)
        return notebook;
    fail_errno(err, "make a notebook");
    notebook_free(notebook);
    return NULL;
}

void notebook_free(Notebook *notebook)
{
    if (!notebook)
        return;
    drain_close(&notebook->drain);
    close_fd(&notebook->channel);
    hutch_process_free(notebook->process);
    wakeup_close(&notebook->turn);
    wakeup_close(&notebook->whole);
    buf_free(&notebook->news);
    json_decref(notebook->settings);
    free(notebook->name);
    free(notebook);
}

/* Ending the interpreter ends all that it has started, and so a fork that is not adopted yet. */
static void await_adoption(const Notebook *notebook)
{
    Error ignored;
    if (turn_take(&notebook->whole, -1, deadline_in_ms(FORK_PATIENCE_MS), &ignored) == 0)
        turn_give(&notebook->whole);
}

void notebook_cancel(Notebook *notebook)
{
    await_adoption(notebook);
    HOLDING(&notebook->lock);
    if (notebook->process)
        hutch_process_cancel(notebook->process);
}

/* A cell that waited may get the turn first and start an interpreter, so it cancels repeatedly. */
int notebook_seize(Notebook *notebook, int cancel_fd, Error *err)
{
    uint64_t deadline_us = deadline_in_ms(END_PATIENCE_MS);
    for (;;) {
        notebook_cancel(notebook);
        if (turn_take(&notebook->turn, cancel_fd, deadline_in_ms(100), err) == 0)
            return 0;
        if (!same(err->code, "busy") || ms_until(deadline_us) == 0)
            return -1;
    }
}

Limits notebook_limits(Limits limits)
{
    limits.timeout_us = limits.idle_timeout_us = 0;
    limits.max_output = KIB;
    return limits;
}

/* Returns the one that it had. */
static Process *replace_process(Notebook *notebook, Process *process)
{
    HOLDING(&notebook->lock);
    Process *old = notebook->process;
    notebook->process = process;
    notebook->execution_count = 0;
    notebook->is_ready = notebook->was_interrupted = false;
    return old;
}

void notebook_adopt(Notebook *notebook, Process *process, int channel, uint64_t execution_count)
{
    HOLDING(&notebook->lock);
    notebook->process = process;
    notebook->channel = channel;
    notebook->execution_count = execution_count;
    notebook->is_ready = true;
    drain_begin(&notebook->drain, process);
}

/* Its channel may close a moment before its end is known, and that end should be reported. */
Result *notebook_end(Notebook *notebook, int patience_ms)
{
    drain_end(&notebook->drain);
    Process *process = replace_process(notebook, NULL);
    if (!process)
        return NULL;
    await_adoption(notebook);
    if (!hutch_process_wait(process, patience_ms))
        hutch_process_cancel(process);
    close_fd(&notebook->channel);
    return process_finish(process);
}

void notebook_tell(Notebook *notebook, const char *text)
{
    if (*text && !strstr(buf_text(&notebook->news), text))
        buf_printf(&notebook->news, "%s%s", notebook->news.size ? "; " : "", text);
}

int notebook_start(Notebook *notebook, const ToolCall *call, Limits limits, Error *err)
{
    drain_end(&notebook->drain);
    if (notebook->process && hutch_process_wait(notebook->process, 0)) {
        result_free(notebook_end(notebook, 0));
        notebook_tell(notebook, "the interpreter ended after the last call, so this code ran in a "
                                "new one, without the earlier variables");
    }
    if (notebook->process)
        return process_begin_stretch(notebook->process, err);
    limits = notebook_limits(limits);
    AUTO_BUF Buf note = {0};
    Script script = {.source = source, .limits = &limits, .is_notebook = true, .note = &note};
    ToolCall start = *call;
    start.arguments = notebook->settings;
    Process *process = template_run(notebook->template, &start, &script, err);
    if (!process)
        return -1;
    replace_process(notebook, process);
    notebook->channel = script.channel;
    notebook_tell(notebook, buf_text(&note));
    return 0;
}
