#include "tools/python/cell.h"
#include "tools/python/notebooks.h"
#include "tools/python/results.h"

/* As watch_finish, and takes the figures that come on the script's channel. Closes that. */
static Result *follow_script(Results *results, int channel)
{
    AUTO_FRAME Frame frame = {0};
    Watch *watch = results->watch;
    for (WatchEvent event;
         channel >= 0 && (event = watch_next(watch, channel, 0)) != WATCH_ENDED;) {
        int outcome = 0;
        if (event == WATCH_READABLE)
            outcome = frame_receive_some(channel, &frame, PYTHON_MAX_FRAME);
        else
            hutch_process_cancel(watch->process);
        if (outcome < 0 || (outcome > 0 && !results_take(results, &frame, channel)))
            close_fd(&channel);
        if (outcome > 0)
            frame_clear(&frame);
    }
    close_fd(&channel);
    return watch_finish(watch);
}

static void refill(void *template)
{
    template_refill(template);
}

static json_t *run_script(Python *python, const ToolCall *call, Error *err)
{
    Toolbox *toolbox = python->template.toolbox;
    AUTO_CHANGE_SEARCH ChangeSearch search = {0};
    Limits limits = call_limits(toolbox, call);
    AUTO_BUF Buf note = {0};
    Script script = {call_text(call, "code"), &limits, .search = &search, .note = &note};
    Watch watch = {.call = call};
    CLEANUP(results_free) Results results = {toolbox, &watch};
    watch.process = template_run(&python->template, call, &script, err);
    AUTO_RESULT Result *result = watch.process ? follow_script(&results, script.channel) : NULL;
    if (result && note.size > 0)
        report_warn(result, buf_text(&note));
    if (result)
        results_warn(&results, result);
    if (call->afterwards)
        *call->afterwards = (Afterwards){refill, &python->template};
    return report_reply(toolbox, call, result, &search, &results.shown);
}

static json_t *run_in_notebook(Python *python, const ToolCall *call, Error *err)
{
    if (call_text(call, "stdin")) {
        fail(err, "bad_argument", "a persistent call has no standard input");
        with_fix(err, "put the data in the code or in a file, or leave `persistent` out");
        return NULL;
    }
    const char *name = call_text(call, "notebook") ?: DEFAULT_NOTEBOOK;
    Notebook *notebook = notebooks_take(python, name, NOTEBOOK_ANY, NULL, err);
    if (!notebook)
        return NULL;
    json_t *reply = cell_run(notebook, call, err);
    notebooks_give_back(python, notebook);
    return reply;
}

static json_t *run_python(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    Python *python = python_of(toolbox, err);
    if (!python || call_check_folder(toolbox, call, err) < 0)
        return NULL;
    bool is_cell = call_flag(call, "persistent") || call_text(call, "notebook");
    return (is_cell ? run_in_notebook : run_script)(python, call, err);
}

static const Parameter parameters[] = {
    {"code", PARAMETER_TEXT, true, "The Python source."},
    {"timeout", PARAMETER_SECONDS, false, "Seconds until it is ended. Usually 300."},
    {"persistent", PARAMETER_FLAG, false,
     "Run it as a notebook's cell, through IPython if that is installed: variables stay for later "
     "persistent calls, and the last expression and open figures are shown."},
    {"notebook", PARAMETER_NAME, false,
     "Run it as a cell of the notebook with this name, which has variables of its own."},
    {"stdin", PARAMETER_BYTES, false, "Its standard input, which is otherwise empty."},
    CWD_PARAMETER,
    ENV_PARAMETER,
    MAX_CHARACTERS_PARAMETER,
    {0},
};

const Tool python_tool = {
    .name = "python",
    .title = "Run Python code",
    .description =
        "Run Python code in the sandbox as a fresh script, in the working folder. Print what you "
        "want to see. Returns the exit code, the output and the files it made or changed; new "
        "images and each plt.show() are shown. Files stay between calls; variables stay only with "
        "`persistent`.",
    .traits = TOOL_DESTRUCTIVE | TOOL_USES_NETWORK,
    .parameters = parameters,
    .result_schema = "{" REPORT_SCHEMA_FIELDS ", \"results\": {\"type\": \"array\"},"
                     "\"exception\": {\"type\": [\"object\", \"null\"]},"
                     "\"notebook\": {\"type\": \"string\"},"
                     "\"execution_count\": {\"type\": \"integer\"}}",
    .run = run_python,
};
