/* Requests come from a process that a sandbox may have taken over, so any field may be missing. */
#include "tools/delegate.h"

#include "base/path.h"
#include "helper/builtin/tools.h"
#include "os/holding.h"
#include "policy/look.h"
#include "policy/refusal.h"
#include "tools/run/report.h"
#include "tools/run/watch.h"
#include "workspace/builtin_call.h"
#include "workspace/files.h"

enum {
    OUTPUTS_KEPT = 20,
    MAX_LOADED = 64 * MIB,
};

typedef struct {
    Toolbox *toolbox;
    Confined confined;
    int cancel_fd;
    const Output *outputs;
    size_t output_count;
} Delegation;

static const char *text_at(const json_t *request, const char *key)
{
    return json_get_text(request, key) ?: "";
}

/* Names the flag if it is the view that has kept a file operation from the request's path. */
static void blame_view(const Delegation *work, const json_t *request, PathNeed need, Error *err)
{
    const Plan *plan = sandbox_plan(work->toolbox->sandbox);
    AUTO_ARENA Arena arena = {0};
    Refusal refusal;
    bool is_of_path = err->errnum == ENOENT || err->errnum == EROFS || err->errnum == EACCES ||
                      err->errnum == ENOTDIR || err->errnum == EEXIST;
    if (is_of_path &&
        refusal_find(&arena, &plan->mounts, path_join(&arena, plan->cwd, text_at(request, "path")),
                     need, &refusal))
        error_set_fix(err, "%s%s; only the user can allow it, with %s", refusal.reason,
                      need == NEED_READ ? ", and may not exist outside either" : "", refusal.fix);
}

/* What was read before a failure comes along. */
static json_t *serve_load(void *context, const json_t *request, Error *err)
{
    const Delegation *work = context;
    AUTO_BUF Buf content = {0};
    size_t limit = MIN((size_t)json_get_integer(request, "limit"), MAX_LOADED);
    int outcome = file_load(work->toolbox->sandbox, text_at(request, "path"), &content, limit, err);
    if (outcome < 0)
        blame_view(work, request, NEED_READ, err);
    return json_pack("{so so*}", "content", json_raw(&content), "failure",
                     outcome < 0 ? json_from_error_with_errno(err) : NULL);
}

/* The private home lies where the user's does, so a slip such as ../other/file seems to work. */
static bool is_in_private_home(const Plan *plan, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    const char *place = path_clean(&arena, path_join(&arena, plan->cwd, path));
    const Mount *holder = mounts_holder_of_path(&plan->mounts, place);
    return holder && same(holder->target, plan->home) && holder->origin == FROM_DEFAULT;
}

static json_t *serve_save(void *context, const json_t *request, Error *err)
{
    const Toolbox *toolbox = ((const Delegation *)context)->toolbox;
    const char *path = text_at(request, "path");
    Buf content = json_view(json_object_get(request, "content"));
    AUTO_RESULT Result *result =
        file_save_reporting(toolbox->sandbox, path, buf_text(&content), content.size, err);
    if (!result) {
        blame_view(context, request, NEED_WRITE, err);
        return NULL;
    }
    AUTO_BUF Buf notes = {0};
    report_add_news(&notes, toolbox, result->warnings);
    return json_pack("{so sO sO sb}", "notes", json_raw(&notes), "warnings", result->warnings,
                     "extra", result->extra, "is_private",
                     is_in_private_home(sandbox_plan(toolbox->sandbox), path));
}

static json_t *serve_stat(void *context, const json_t *request, Error *err)
{
    const Delegation *work = context;
    json_t *info = file_stat(work->toolbox->sandbox, text_at(request, "path"), 0, err);
    if (!info)
        blame_view(work, request, NEED_READ, err);
    return info;
}

static int read_argv(const json_t *request, Strings *argv, Error *err)
{
    const json_t *words = json_object_get(request, "argv");
    for (size_t i = 0; i < json_array_size(words); i++)
        vec_push(argv, json_text_at(words, i) ?: "");
    return vec_push(argv, NULL) ? 0 : fail_memory(err);
}

static json_t *serve_query(void *context, const json_t *request, Error *err)
{
    const Delegation *work = context;
    AUTO_BUILTIN_CALL BuiltinCall call = {NULL, QUERY_TIMEOUT_US, work->cancel_fd, .socket = -1};
    AUTO_VEC Strings argv = {0};
    AUTO_BUF Buf answer = {0};
    if (read_argv(request, &argv, err) == 0 &&
        builtin_call_start(&call, work->toolbox->sandbox, argv.items, text_at(request, "verb"),
                           text_at(request, "path"), err) == 0 &&
        builtin_call_exchange(&call, NULL, &answer, MAX_LOADED, err) == 0)
        return json_raw(&answer);
    blame_view(work, request, NEED_READ, err);
    if (same(err->code, "limit"))
        with_fix(err, "ask for less, or use shell");
    return NULL;
}

static bool pass_output(void *context, hutch_stream stream, const char *data, size_t size)
{
    Delegation *work = context;
    if (stream != HUTCH_STDOUT)
        return true;
    Error ignored;
    AUTO_JSON json_t *goes_on = channel_ask(&work->confined.channel, ASK_TAKE_OUTPUT,
                                            json_stringn_nocheck(data, size), NULL, &ignored);
    return json_is_true(goes_on);
}

/* Says why a command did not end by itself, or returns 0 if it did. */
static int check_end(const Result *result, Error *err)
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
        fail(err, "limit", "this takes more than %d s", QUERY_TIMEOUT_US / 1000000);
    else if (result->limit)
        fail(err, "limit", "this needs more than the limit on %s allows", result->limit);
    else
        return fail(err, "killed", "signal %d ended the work", result->signal);
    return with_fix(err, "ask for less, or use shell");
}

static json_t *serve_run(void *context, const json_t *request, Error *err)
{
    Delegation *work = context;
    AUTO_VEC Strings argv = {0};
    AUTO_COMMAND Command *command =
        read_argv(request, &argv, err) < 0 ? NULL : query_command(work->toolbox, argv.items, err);
    if (!command || command_assign(command, text_at(request, "variable"), err) < 0)
        return NULL;
    command->builtin = same(argv.items[0], BUILTIN_GREP);
    command->cwd = json_get_text(request, "cwd");
    command->input = json_view(json_object_get(request, "input"));
    Watch watch = {&(ToolCall){.cancel_fd = work->cancel_fd}, .sink = pass_output, work};
    AUTO_RESULT Result *result = watch_command(work->toolbox, command, watch);
    command->input = (Buf){0};
    return check_end(result, err) < 0
               ? NULL
               : json_pack("[io]", result->exit_code, json_raw(&result->output[1].kept));
}

static const char *output_path(const Toolbox *toolbox, Arena *arena, unsigned number)
{
    return arena_printf(arena, "%s/output-%u.txt", toolbox->scratch, number);
}

static json_t *serve_save_output(void *context, const json_t *index, Error *err)
{
    const Delegation *work = context;
    Toolbox *toolbox = work->toolbox;
    if ((size_t)json_integer_value(index) >= work->output_count)
        return NULL;
    AUTO_ARENA Arena arena = {0};
    unsigned number = ++toolbox->outputs_saved;
    if (number > OUTPUTS_KEPT)
        best_effort(file_remove(toolbox->sandbox,
                                output_path(toolbox, &arena, number - OUTPUTS_KEPT), 0, err));
    const char *path = output_path(toolbox, &arena, number);
    const Buf *content = &work->outputs[json_integer_value(index)].kept;
    return file_save(toolbox->sandbox, path, content->data, content->size, err) < 0
               ? NULL
               : json_string_nocheck(path);
}

/* Each call has a process to itself, and a few wait for the next ones. */
static json_t *delegate(Delegation *work, ChannelType type, json_t *request, HandlerTable handlers,
                        Error *err)
{
    Toolbox *toolbox = work->toolbox;
    pthread_mutex_lock(&toolbox->idle_lock);
    if (toolbox->idle_count > 0)
        work->confined = toolbox->idle[--toolbox->idle_count];
    pthread_mutex_unlock(&toolbox->idle_lock);

    json_t *reply = confined_ask(&work->confined, type, request, &(Served){handlers, work}, err);

    pthread_mutex_lock(&toolbox->idle_lock);
    bool is_kept = work->confined.pid && toolbox->idle_count < COUNT(toolbox->idle);
    if (is_kept)
        toolbox->idle[toolbox->idle_count++] = work->confined;
    pthread_mutex_unlock(&toolbox->idle_lock);
    if (!is_kept)
        confined_stop(&work->confined);
    return reply;
}

json_t *delegate_tool(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    static HandlerTable readers = {
        [ASK_LOAD] = serve_load,
        [ASK_STAT] = serve_stat,
        [ASK_QUERY] = serve_query,
        [ASK_RUN] = serve_run,
    };
    static HandlerTable writers = {
        [ASK_LOAD] = serve_load,   [ASK_SAVE] = serve_save, [ASK_STAT] = serve_stat,
        [ASK_QUERY] = serve_query, [ASK_RUN] = serve_run,
    };
    const char *home = toolbox_variable(toolbox, "HOME") ?: sandbox_plan(toolbox->sandbox)->home;
    const char *path = toolbox_variable(toolbox, "PATH") ?: "/usr/local/bin";
    json_t *request =
        json_pack("{ss sO* so so}", "name", call->name, "arguments", call->arguments, "HOME",
                  json_string_nocheck(home), "PATH", json_string_nocheck(path));
    Delegation work = {toolbox, .cancel_fd = call->cancel_fd};
    if (!same(call->name, write_tool.name) && !same(call->name, edit_tool.name))
        return delegate(&work, ASK_TOOL, request, readers, err);
    HOLDING(&toolbox->change_lock);
    return delegate(&work, ASK_TOOL, request, writers, err);
}

json_t *delegate_render(Toolbox *toolbox, json_t *request, const Output *outputs, Error *err)
{
    static HandlerTable handlers = {[ASK_LOAD] = serve_load, [ASK_SAVE_OUTPUT] = serve_save_output};
    Delegation work = {toolbox, .cancel_fd = -1, outputs,
                       json_array_size(json_object_get(request, "streams"))};
    return delegate(&work, ASK_RENDER, request, handlers, err);
}

json_t *delegate_parse_shown(Toolbox *toolbox, const char *key, const Buf *json, Error *err)
{
    static HandlerTable none = {0};
    Delegation work = {toolbox, .cancel_fd = -1};
    return delegate(&work, ASK_SHOWN, json_pack("[so]", key, json_raw(json)), none, err);
}
