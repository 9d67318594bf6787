#include "tools/context/offload.h"

#include "cli/agent/agent.h"

static int prepare(Sandbox *workspace, Context *context, Buf *input, Error *err)
{
    if (read_input("-", input, OFFLOAD_MAX_SIZE, "usage", err) < 0)
        return -1;
    return context_of_client(workspace, context, err);
}

/* Takes the path, which is NULL after a failure. */
static int print_path(char *path, Error *err)
{
    if (!path)
        return -1;
    AUTO_BUF Buf line = {0};
    buf_printf(&line, "%s\n", path);
    free(path);
    return print_text(&line, err);
}

static int store_context(Sandbox *workspace, const Strings *ids, const Arguments *arguments UNUSED,
                         Error *err)
{
    Context context;
    AUTO_BUF Buf input = {0};
    if (prepare(workspace, &context, &input, err) < 0)
        return -1;
    return print_path(offload_context(&context, ids->items[0], buf_text(&input), input.size, err),
                      err);
}

static int store_result(Sandbox *workspace, const Strings *ids, const Arguments *arguments UNUSED,
                        Error *err)
{
    Context context;
    AUTO_BUF Buf input = {0};
    if (prepare(workspace, &context, &input, err) < 0)
        return -1;
    return print_path(
        offload_result(&context, ids->items[0], ids->items[1], buf_text(&input), input.size, err),
        err);
}

static int store_media(Sandbox *workspace, const Strings *types, const Arguments *arguments UNUSED,
                       Error *err)
{
    Context context;
    AUTO_BUF Buf input = {0};
    if (prepare(workspace, &context, &input, err) < 0)
        return -1;
    const char *type = types->count ? types->items[0] : NULL;
    return print_path(offload_media(&context, type, buf_text(&input), input.size, err), err);
}

static const Verb verbs[] = {
    {"context", "SESSION", 1, 1, "", store_context},
    {"result", "SESSION CALL", 2, 2, "", store_result},
    {"media", "[TYPE]", 0, 1, "", store_media},
    {0},
};

static int run(const Arguments *arguments, Error *err)
{
    return verb_run("offload", verbs, arguments, err);
}

const Subcommand offload_subcommand = {
    .name = "offload",
    .usage = "context|result|media NAME ...",
    .summary = "store the input where a model can read it, and print the path",
    .details = "  context NAME SESSION       add lines to the session's context.jsonl\n"
               "  result NAME SESSION CALL   store a tool's result\n"
               "  media NAME [TYPE]          store a file under its SHA-256",
    .example = "hutch offload media dev image/png < chart.png",
    .min_words = 1,
    .max_words = -1,
    .run = run,
};
