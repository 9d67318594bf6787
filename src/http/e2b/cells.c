/* The code interpreter. A context is a notebook, and a cell a call of the python tool. */
#include "http/e2b/call.h"
#include "http/served.h"
#include "tools/client.h"

#define USUAL_CONTEXT "default"

/* E2B's names for the forms of a result. Any other form goes into "extra". */
static const char *const forms[][2] = {
    {"text/plain", "text"},        {"text/html", "html"},
    {"text/markdown", "markdown"}, {"image/svg+xml", "svg"},
    {"image/png", "png"},          {"image/jpeg", "jpeg"},
    {"application/pdf", "pdf"},    {"text/latex", "latex"},
    {"application/json", "json"},  {"application/javascript", "javascript"},
};

static const json_t *structured(const json_t *reply)
{
    return json_object_get(reply, "structuredContent");
}

/* Whether the tool itself has failed, which is not the same as a cell that raises. */
static int check_reply(const json_t *reply, Error *err)
{
    const json_t *error = field_of(structured(reply), "error");
    return error ? json_to_error(error, err) : 0;
}

static int check_language(const json_t *message, Error *err)
{
    const char *language = "python";
    if (field_text(message, "language", &language, err) < 0)
        return -1;
    if (same(language, "python"))
        return 0;
    fail_not_served(err, "cells in the language \"%.40s\"", language);
    return with_fix(err, "use Python, or run the code as a command");
}

/* Contexts */

/* Takes `arguments`, and returns all the notebooks. */
static json_t *ask_notebooks(E2bCall *call, json_t *arguments, Error *err)
{
    AUTO_JSON json_t *owned = check_memory(arguments, err);
    Request *request = owned ? tools_start_call(call->workspace, "notebook", owned, err) : NULL;
    AUTO_JSON json_t *reply = served_await(call->http, request, err);
    if (!reply || check_reply(reply, err) < 0)
        return NULL;
    json_t *notebooks = json_object_get(structured(reply), "notebooks");
    if (!notebooks)
        fail(err, "protocol", "the notebook tool has given no list");
    return json_incref(notebooks);
}

static json_t *list_notebooks(E2bCall *call, Error *err)
{
    return ask_notebooks(call, json_pack("{ss}", "action", "list"), err);
}

static const json_t *find_notebook(const json_t *notebooks, const char *name, Error *err)
{
    for (size_t i = 0; i < json_array_size(notebooks); i++)
        if (same(json_get_text(json_array_get(notebooks, i), "name") ?: "", name))
            return json_array_get(notebooks, i);
    if (notebooks)
        fail(err, "not_found", "there is no context \"%.64s\"", name);
    return NULL;
}

static json_t *describe_context(const json_t *notebook)
{
    return json_pack("{sO ss sO}", "id", json_object_get(notebook, "name"), "language", "python",
                     "cwd", json_object_get(notebook, "cwd"));
}

int e2b_create_context(E2bCall *call, Error *err)
{
    const char *cwd = "";
    char name[RANDOM_HEX_SIZE];
    if (check_language(call->message, err) < 0 || field_text(call->message, "cwd", &cwd, err) < 0 ||
        !(cwd = e2b_path(call, cwd, err)) || random_hex(name, err) < 0)
        return -1;
    AUTO_JSON json_t *notebooks = ask_notebooks(
        call, json_pack("{ss ss so}", "action", "create", "name", name, "cwd", json_text(cwd)),
        err);
    const json_t *made = find_notebook(notebooks, name, err);
    return made ? e2b_reply(call, describe_context(made), err) : -1;
}

int e2b_list_contexts(E2bCall *call, Error *err)
{
    AUTO_JSON json_t *notebooks = list_notebooks(call, err);
    if (!notebooks)
        return -1;
    json_t *contexts = json_array();
    for (size_t i = 0; i < json_array_size(notebooks); i++)
        json_array_append_new(contexts, describe_context(json_array_get(notebooks, i)));
    return e2b_reply(call, contexts, err);
}

static int change_context(E2bCall *call, const char *action, Error *err)
{
    json_t *name = json_text(call_part(call->http, "id"));
    AUTO_JSON json_t *notebooks =
        ask_notebooks(call, json_pack("{ss so}", "action", action, "name", name), err);
    return notebooks ? e2b_reply(call, json_object(), err) : -1;
}

int e2b_restart_context(E2bCall *call, Error *err)
{
    return change_context(call, "restart", err);
}

int e2b_remove_context(E2bCall *call, Error *err)
{
    return change_context(call, "remove", err);
}

/* Cells */

typedef struct {
    HttpCall *http;
    Buf lines; /* that have not been sent */
    bool is_streaming;
    bool has_raised;
} Cell;

static void cell_free(Cell *cell)
{
    buf_free(&cell->lines);
}

/* Takes the event. */
static void add_line(Cell *cell, json_t *event)
{
    AUTO_JSON json_t *owned = event;
    cell->lines.failed |= !owned;
    json_add(&cell->lines, owned, false);
    buf_putc(&cell->lines, '\n');
}

static void add_output(Cell *cell, const char *stream, json_t *text)
{
    add_line(cell, json_pack("{ss sO sI}", "type", stream, "text", text, "timestamp",
                             (json_int_t)wall_ms() * 1000000));
}

static void add_error(Cell *cell, const char *name, json_t *value, json_t *traceback)
{
    add_line(cell, json_pack("{ss ss so so}", "type", "error", "name", name, "value", value,
                             "traceback", traceback));
    cell->has_raised = true;
}

/* E2B gives a string's value without the quotes that Python shows it in. */
static json_t *without_quotes(json_t *value)
{
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    bool is_quoted = size >= 2 && (*text == '\'' || *text == '"') && text[size - 1] == *text;
    return is_quoted ? json_stringn(text + 1, size - 2) : json_incref(value);
}

static json_t *translate_result(const json_t *result)
{
    AUTO_JSON json_t *event = json_pack("{ss sb s{}}", "type", "result", "is_main_result",
                                        json_get_flag(result, "main"), "extra");
    const char *type;
    json_t *value;
    json_object_foreach (json_object_get(result, "data"), type, value) {
        size_t i = 0;
        while (i < COUNT(forms) && !same(forms[i][0], type))
            i++;
        if (i == COUNT(forms) ? json_object_set(json_object_get(event, "extra"), type, value)
                              : json_object_set_new(event, forms[i][1],
                                                    i ? json_incref(value) : without_quotes(value)))
            return NULL;
    }
    return TAKE(event);
}

static void take_notice(Cell *cell, const json_t *notice)
{
    const char *stream = json_get_text(notice, "stream");
    const json_t *exception = field_of(notice, "exception");
    if (stream)
        add_output(cell, same(stream, "stderr") ? "stderr" : "stdout",
                   json_object_get(notice, "text"));
    else if (field_of(notice, "result"))
        add_line(cell, translate_result(field_of(notice, "result")));
    else if (exception)
        add_error(cell, json_get_text(exception, "name") ?: "Exception",
                  json_incref(json_object_get(exception, "value")),
                  json_incref(json_object_get(exception, "traceback")));
}

/* An end that no exception explains, such as a limit or the interpreter's death. */
static void explain_end(Cell *cell, const json_t *result)
{
    const char *status = json_get_text(result, "status") ?: "";
    const char *limit = json_get_text(result, "limit");
    bool is_plain = same(status, "exited");
    if (is_plain && (cell->has_raised || json_get_integer(result, "exit_code") == 0))
        return;
    json_t *why = is_plain ? json_sprintf("the interpreter has exited with the code %d",
                                          (int)json_get_integer(result, "exit_code"))
                  : limit  ? json_sprintf("the cell has met the server's limit on %s", limit)
                           : json_sprintf("the cell has ended with the status \"%s\"", status);
    add_error(cell, same(status, "timeout") ? "TimeoutError" : "UnexpectedEndOfExecution", why,
              json_string(""));
}

static int finish(Cell *cell, const json_t *reply, Error *err)
{
    const json_t *result = structured(reply);
    const json_t *warnings = json_object_get(result, "warnings");
    if (check_reply(reply, err) < 0 && !cell->is_streaming && cell->lines.size == 0)
        return -1;
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        AUTO_JSON json_t *line = json_sprintf("hutch: %s\n", json_text_at(warnings, i) ?: "");
        add_output(cell, "stderr", line);
    }
    if (check_reply(reply, err) < 0)
        add_error(cell, "UnexpectedEndOfExecution", error_message(err), json_string(""));
    else
        explain_end(cell, result);
    if (field_of(result, "execution_count"))
        add_line(cell, json_pack("{ss sO}", "type", "number_of_executions", "execution_count",
                                 field_of(result, "execution_count")));
    add_line(cell, json_pack("{ss}", "type", "end_of_execution"));
    return 0;
}

static int flush(Cell *cell, Error *err)
{
    if (cell->lines.failed)
        return fail_memory(err);
    if (!cell->is_streaming)
        call_begin_stream(cell->http, "application/x-ndjson");
    cell->is_streaming = true;
    int outcome = call_stream(cell->http, cell->lines.data, cell->lines.size, err);
    buf_resize(&cell->lines, 0);
    return outcome;
}

/* A client that leaves interrupts the cell, since the request is freed then. */
static int follow(Cell *cell, Request *request, Error *err)
{
    for (;;) {
        AUTO_JSON json_t *value = NULL;
        int state = request_wait(request, 0, &value, err);
        if (state == 0)
            return finish(cell, value, err) ?: flush(cell, err);
        if (state == HUTCH_PROGRESS)
            take_notice(cell, value);
        else if (state != HUTCH_AGAIN)
            return -1;
        bool is_idle = state == HUTCH_AGAIN;
        if (cell->lines.size > (is_idle ? 0 : 64 * KIB) && flush(cell, err) < 0)
            return -1;
        if (is_idle && wait_readable(hutch_request_fd(request), call_cancel_fd(cell->http), -1) &
                           WAIT_CANCELLED)
            return fail_cancelled(err);
    }
}

/* The python tool would make a notebook that it does not know. */
static int check_context(E2bCall *call, const char *name, Error *err)
{
    if (same(name, USUAL_CONTEXT))
        return 0;
    AUTO_JSON json_t *notebooks = list_notebooks(call, err);
    return find_notebook(notebooks, name, err) ? 0 : -1;
}

int e2b_execute(E2bCall *call, Error *err)
{
    const char *context = USUAL_CONTEXT;
    json_t *code = field_of(call->message, "code");
    if (!json_is_string(code))
        return fail(err, "request", "code must be a string");
    if (check_language(call->message, err) < 0 ||
        field_text(call->message, "context_id", &context, err) < 0 ||
        check_context(call, context, err) < 0)
        return -1;
    AUTO_JSON json_t *env = field_env(call, call->message, "env_vars", err);
    if (!env)
        return -1;
    AUTO_JSON json_t *arguments = json_pack("{sO ss sO*}", "code", code, "notebook", context, "env",
                                            json_object_size(env) ? env : NULL);
    if (!arguments)
        return fail_memory(err);
    AUTO_REQUEST Request *request = tools_start_stream(call->workspace, "python", arguments, err);
    CLEANUP(cell_free) Cell cell = {call->http};
    return request ? follow(&cell, request, err) : -1;
}
