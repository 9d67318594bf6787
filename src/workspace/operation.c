#include "workspace/operation.h"

#include "workspace/review/kept_run.h"

const Operation *operation_find(const char *name)
{
    for (const Operation *operation = operations; operation->name; operation++)
        if (same(operation->name, name))
            return operation;
    return NULL;
}

static json_t *run_stopped(const Operation *operation, OperationCall *call, Error *err)
{
    json_t *early = operation->check ? operation->check(call, err) : json_null();
    if (!json_is_null(early))
        return early;
    const Store *store = call->store;
    AUTO_UNLOCK int gate = kept_run_check_ended(store, err) < 0 ? -1 : workspace_halt(store, err);
    return gate < 0 ? NULL : operation->run(call, err);
}

static json_t *ask_keeper(const Operation *operation, const OperationCall *call, Error *err)
{
    Question question = {operation->name, call->arguments, .words = call->words,
                         .if_running = operation->needs == PREFERS_KEEPER,
                         .data = call->data.size ? &call->data : NULL};
    if (call->cancel_fd < 0)
        return workspace_ask(call->workspace, &question, err);
    AUTO_REQUEST Request *request = request_start(call->workspace, &question, err);
    return request ? request_await(request, call->cancel_fd, err) : NULL;
}

json_t *operation_run(const char *name, const OperationCall *given, Error *err)
{
    const Operation *operation = operation_find(name);
    if (!operation->run) {
        fail(err, "unenforceable", "%s needs overlay mounts, which macOS does not have", name);
        with_fix(err, "work in a copy or a git worktree, or run hutch in a Linux VM");
        return NULL;
    }
    if (operation->needs >= NEEDS_KEEPER) {
        json_t *answer = ask_keeper(operation, given, err);
        if (answer || operation->needs == NEEDS_KEEPER || !same(err->code, "stopped"))
            return answer;
    }
    OperationCall call = *given;
    AUTO_STORE Store *opened = NULL;
    if (!call.store && operation->needs != NEEDS_NOTHING &&
        !(call.store = opened = workspace_store(call.workspace, err)))
        return NULL;
    fail_memory(err); /* for a function that hands on jansson's NULL */
    return operation->needs == NEEDS_STOPPED ? run_stopped(operation, &call, err)
                                             : operation->run(&call, err);
}

json_t *workspace_operate(Sandbox *workspace, const char *name, const char *word, json_t *arguments,
                          Error *err)
{
    AUTO_JSON json_t *owned = arguments;
    OperationCall call =
        OPERATION_CALL(.workspace = workspace, .words = {&word, word != NULL}, .arguments = owned);
    return owned ? operation_run(name, &call, err) : operation_done(fail_memory(err));
}

const char *operation_word(const OperationCall *call)
{
    return call->words.count ? call->words.items[0] : "";
}

bool operation_flag(const OperationCall *call, const char *name)
{
    return json_get_flag(call->arguments, name);
}

const char *operation_value(const OperationCall *call, const char *name)
{
    const json_t *value = json_object_get(call->arguments, name);
    if (json_is_array(value))
        value = json_array_get(value, json_array_size(value) - 1);
    return value ? json_string_value(value) ?: "" : NULL;
}

void operation_note(const OperationCall *call, const char *format, ...)
{
    AUTO_BUF Buf line = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    if (call->note)
        call->note(call->listener, buf_text(&line));
}
