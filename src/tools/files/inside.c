#include "tools/files/inside.h"

#include "tools/files/near.h"

Channel host_channel = {CONFINED_FD};

static const json_t *current; /* the request that is being served */

static void name_near_matches(const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf near = {0};
    const char *path = inside_path(call, &arena);
    if (err->errnum != ENOENT || !*path || same(call->name, write_tool.name))
        return;
    near_paths_add(&near, path);
    /* Advice on the view stays, since the file may exist outside. */
    const char *of_view = strstr(err->fix, "only the user") ? arena_copy(&arena, err->fix) : "";
    if (near.size > 0)
        error_set_fix(err, "did you mean %s?%s%s", buf_text(&near), *of_view ? " Otherwise: " : "",
                      of_view);
}

json_t *inside_run_tool(void *context UNUSED, const json_t *request, Error *err)
{
    static const Tool *const tools[] = {&read_tool, &write_tool, &edit_tool, &glob_tool,
                                        &grep_tool};
    ToolCall call = {json_get_text(request, "name"), json_object_get(request, "arguments"), -1};
    json_t *reply = NULL;
    current = request;
    for (size_t i = 0; i < COUNT(tools); i++)
        if (same(tools[i]->name, call.name))
            reply = tools[i]->run_confined(&call, err);
    if (!reply)
        name_near_matches(&call, err);
    current = NULL;
    return reply ? reply_to_text(reply) : NULL;
}

const char *inside_variable(const char *name)
{
    return json_get_text(current, name);
}

const char *inside_expand(const char *path, Arena *arena)
{
    if (!same(path, "~") && !starts_with(path, "~/"))
        return path;
    return arena_printf(arena, "%s%s", inside_variable("HOME"), path + 1);
}

const char *inside_path(const ToolCall *call, Arena *arena)
{
    return inside_expand(call_text(call, "path") ?: "", arena);
}

/* Takes the request, and adds the path to it. */
static json_t *ask_about(const char *path, ChannelType type, json_t *request, Error *err)
{
    json_object_set_new(request, "path", json_string_nocheck(path));
    return channel_ask(&host_channel, type, request, NULL, err);
}

static int add_bytes(Buf *out, const json_t *string, size_t from, Error *err)
{
    if (json_string_length(string) > from)
        buf_add(out, json_string_value(string) + from, json_string_length(string) - from);
    return out->failed ? fail_memory(err) : 0;
}

int inside_load(const char *path, Buf *out, size_t limit, Error *err)
{
    AUTO_JSON json_t *answer =
        ask_about(path, ASK_LOAD, json_pack("{sI}", "limit", (json_int_t)limit), err);
    if (!answer || add_bytes(out, json_object_get(answer, "content"), 0, err) < 0)
        return -1;
    const json_t *failure = json_object_get(answer, "failure");
    return failure ? json_to_error(failure, err) : 0;
}

json_t *inside_stat(const char *path, Error *err)
{
    return ask_about(path, ASK_STAT, json_object(), err);
}

json_t *inside_save(const char *path, const Buf *content, Error *err)
{
    return ask_about(path, ASK_SAVE, json_pack("{so}", "content", json_raw(content)), err);
}

json_t *inside_saved_reply(const json_t *saved, Buf *text, json_t *structured)
{
    buf_puts(text, json_get_text(saved, "notes"));
    json_object_set(structured, "warnings", json_object_get(saved, "warnings"));
    json_object_update(structured, json_object_get(saved, "extra"));
    return structured ? reply_new(text, structured) : NULL;
}

static json_t *words_of(const char *const *argv)
{
    AUTO_JSON json_t *words = json_array();
    for (; *argv; argv++)
        if (json_array_append_new(words, json_string_nocheck(*argv)) < 0)
            return NULL;
    return TAKE(words);
}

int inside_query(const Query *query, Error *err)
{
    const char *path = *query->argv[1] ? query->argv[1] : ".";
    json_t *request = json_pack("{so ss}", "argv", words_of(query->argv), "verb", query->verb);
    AUTO_JSON json_t *answer = ask_about(path, ASK_QUERY, request, err);
    if (!answer)
        return -1;
    if (json_string_length(answer) < query->head_size)
        return fail(err, "protocol", "cannot %s %s: the reply is malformed", query->verb, path);
    memcpy(query->head, json_string_value(answer), query->head_size);
    return add_bytes(query->rest, answer, query->head_size, err);
}

static json_t *take_output(void *context, const json_t *piece, Error *err UNUSED)
{
    const ProgramRun *run = context;
    return json_boolean(
        run->sink(run->context, json_string_value(piece), json_string_length(piece)));
}

int inside_run(const ProgramRun *run, Buf *errors, Error *err)
{
    static HandlerTable handlers = {[ASK_TAKE_OUTPUT] = take_output};
    json_t *request = json_pack("{so so so so}", "argv", words_of(run->argv), "variable",
                                json_string_nocheck(run->variable), "cwd",
                                run->cwd ? json_string_nocheck(run->cwd) : json_null(), "input",
                                run->input ? json_raw(run->input) : json_null());
    AUTO_JSON json_t *end =
        channel_ask(&host_channel, ASK_RUN, request, &(Served){handlers, (void *)run}, err);
    if (!end || add_bytes(errors, json_array_get(end, 1), 0, err) < 0)
        return -1;
    return (int)json_integer_value(json_array_get(end, 0));
}

static const struct {
    int errnum;
    const char *fix;
} advice[] = {
    {ENOENT, "look for it with glob; relative paths start at the working folder, and the sandbox "
             "shows only some of the host's files"},
    {EISDIR, "it is a folder: name a file in it, or list it with glob"},
    {EROFS, "the sandbox shows this place read-only, and only the user can change that"},
    {ENOSPC, "remove files; only the user can enlarge /tmp and the home, with --tmp-size SIZE"},
    {E2BIG, "use a shorter pattern, with fewer alternatives in braces"},
    {EFBIG, "it is too large for this tool; use shell"},
};

json_t *inside_advise(Error *err)
{
    for (size_t i = 0; i < COUNT(advice); i++)
        if (advice[i].errnum == err->errnum && !err->fix[0])
            error_set_fix(err, "%s", advice[i].fix);
    return NULL;
}
