#include "tools/files/inside.h"

#include "base/clock.h"
#include "tools/run/watch.h"
#include "workspace/builtin_call.h"

enum {
    LONGEST_QUERY_S = 30
};

const char *inside_expand(const Toolbox *toolbox, const char *path, Arena *arena)
{
    if (!same(path, "~") && !starts_with(path, "~/"))
        return path;
    const char *home = toolbox_variable(toolbox, "HOME") ?: sandbox_plan(toolbox->sandbox)->home;
    return arena_printf(arena, "%s%s", home, path + 1);
}

const char *inside_path(const Toolbox *toolbox, const ToolCall *call, Arena *arena)
{
    return inside_expand(toolbox, call_text(call, "path") ?: "", arena);
}

Command *inside_command(const Toolbox *toolbox, const char *const *argv, Error *err)
{
    Limits limits = sandbox_plan(toolbox->sandbox)->limits;
    limits.timeout_us = (uint64_t)LONGEST_QUERY_S * 1000000;
    limits.idle_timeout_us = 0;
    limits.memory = earliest(limits.memory, GIB);
    limits.max_output = 8 * MIB;
    AUTO_COMMAND Command *command = tool_command(toolbox, argv, &limits, err);
    if (!command || command_set(command, "merge_stderr", "false", err) < 0)
        return NULL;
    return TAKE(command);
}

int inside_check_end(const Result *result, Error *err)
{
    if (!result)
        return fail_memory(err);
    if (result->has_error) {
        *err = result->error;
        return -1;
    }
    if (result->status == STATUS_EXITED)
        return 0;
    if (result->status == STATUS_CANCELLED)
        return fail(err, "cancelled", "the call was cancelled");
    if (result->status == STATUS_TIMEOUT)
        fail(err, "limit", "this takes more than %d s", LONGEST_QUERY_S);
    else if (result->limit)
        fail(err, "limit", "this needs more than the limit on %s allows", result->limit);
    else
        return fail(err, "killed", "signal %d ended the work", result->signal);
    return with_fix(err, "ask for less, or use shell");
}

int inside_run(Toolbox *toolbox, const ToolCall *call, const Query *query, Error *err)
{
    AUTO_BUILTIN_CALL BuiltinCall builtin = {NULL, QUERY_TIMEOUT_US, call->cancel_fd, .socket = -1};
    AUTO_BUF Buf all = {0};
    const Buf *out = &all;
    const char *path = *query->argv[1] ? query->argv[1] : ".";
    if (builtin_call_start(&builtin, toolbox->sandbox, query->argv, query->verb, path, err) < 0 ||
        builtin_call_exchange(&builtin, NULL, &all, 16 * MIB, err) < 0)
        return -1;
    if (all.size < query->head_size)
        return fail(err, "protocol", "cannot %s %s: the reply is short", query->verb, path);
    memcpy(query->head, out->data, query->head_size);
    buf_add(query->rest, out->data + query->head_size, out->size - query->head_size);
    return query->rest->failed ? fail_memory(err) : 0;
}

static const struct {
    int errnum;
    const char *fix;
} advice[] = {
    {ENOENT, "look for it with glob; relative paths start at the working folder, and the sandbox "
             "shows only some of the host's files"},
    {EISDIR, "it is a folder: name a file in it, or list it with glob"},
    {EROFS, "the sandbox shows this place read-only, and only the user can change that"},
    {E2BIG, "use a shorter pattern, with fewer alternatives in braces"},
    {EFBIG, "it is too large for this tool; use shell"},
};

json_t *inside_advise(Error *err)
{
    for (size_t i = 0; i < COUNT(advice); i++)
        if (advice[i].errnum == err->errnum)
            error_set_fix(err, "%s", advice[i].fix);
    return NULL;
}
