
#include "tools/parts.h"
#include "tools/python/notebook.h"
#include "tools/run/report.h"

struct Python {
    Template template;
    Notebook notebook;
};

void python_free(Python *python)
{
    if (!python)
        return;
    notebook_destroy(&python->notebook);
    template_destroy(&python->template);
    free(python);
}

/* Makes it at the first call, so that a workspace without one holds nothing for it. */
static int need_python(Toolbox *toolbox, Error *err)
{
    pthread_mutex_lock(&toolbox->lock);
    Python *fresh = toolbox->python ? NULL : malloc(sizeof *fresh);
    if (fresh && template_init(&fresh->template, toolbox) +
                         notebook_init(&fresh->notebook, &fresh->template) ==
                     0)
        toolbox->python = TAKE(fresh);
    int outcome = toolbox->python ? 0 : fail_errno(err, "prepare for Python");
    pthread_mutex_unlock(&toolbox->lock);
    python_free(fresh);
    return outcome;
}

static json_t *run_script(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    AUTO_CHANGE_SEARCH ChangeSearch search = {0};
    Limits limits = call_limits(toolbox, call);
    AUTO_BUF Buf note = {0};
    Script script = {call_text(call, "code"), &limits, .search = &search, .note = &note};
    Watch watch = {.call = call};
    watch.process = template_run(&toolbox->python->template, call, &script, err);
    AUTO_RESULT Result *result = watch.process ? watch_finish(&watch) : NULL;
    if (result && note.size > 0)
        report_warn(result, buf_text(&note));
    json_t *reply = report_reply(toolbox, result, &search, NULL);
    template_refill(&toolbox->python->template);
    return reply;
}

static json_t *run_python(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    if (need_python(toolbox, err) < 0)
        return NULL;
    if (!call_flag(call, "persistent"))
        return run_script(toolbox, call, err);
    if (!call_text(call, "stdin"))
        return notebook_run(&toolbox->python->notebook, call, err);
    fail(err, "bad_argument", "a persistent call has no standard input");
    with_fix(err, "put the data in the code or in a file, or leave `persistent` out");
    return NULL;
}

static const Parameter parameters[] = {
    {"code", PARAMETER_TEXT, true, "The Python source."},
    {"timeout", PARAMETER_SECONDS, false, "Seconds until it is ended. Usually 300."},
    {"persistent", PARAMETER_FLAG, false,
     "Run it as a notebook's cell: variables stay for later persistent calls, the last expression "
     "is printed, and open matplotlib figures are shown."},
    {"stdin", PARAMETER_BYTES, false, "Its standard input, which is otherwise empty."},
    {0},
};

const Tool python_tool = {
    .name = "python",
    .title = "Run Python code",
    .description =
        "Run Python code in the sandbox as a fresh script, in the working folder. Print what you "
        "want to see. Returns the exit code, the output and the files it made or changed; new "
        "images are shown. Files stay between calls; variables stay only with `persistent`.",
    .traits = TOOL_DESTRUCTIVE | TOOL_USES_NETWORK,
    .parameters = parameters,
    .result_schema = "{" REPORT_SCHEMA_FIELDS "}",
    .run = run_python,
};
