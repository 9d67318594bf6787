#include "tools/context/offload.h"

#include "cli/agent/agent.h"

static int store(Sandbox *workspace, const Strings *operands, const Arguments *arguments,
                 Error *err)
{
    Context context;
    AUTO_BUF Buf input = {0};
    if (read_input("-", &input, OFFLOAD_MAX_SIZE, "usage", err) < 0 ||
        context_of_client(workspace, &context, err) < 0)
        return -1;
    const char *verb = arguments->words.items[0];
    const char *first = operands->count ? operands->items[0] : NULL;
    const char *data = buf_text(&input);
    AUTO_FREE char *path = NULL;
    if (same(verb, "context"))
        path = offload_context(&context, first, data, input.size, err);
    else if (same(verb, "result"))
        path = offload_result(&context, first, operands->items[1], data, input.size, err);
    else
        path = offload_media(&context, first, data, input.size, err);
    if (!path)
        return -1;
    AUTO_BUF Buf line = {0};
    buf_printf(&line, "%s\n", path);
    return print_text(&line, err);
}

static const Verb verbs[] = {
    {"context", "SESSION", 1, 1, "", store},
    {"result", "SESSION CALL", 2, 2, "", store},
    {"media", "[TYPE]", 0, 1, "", store},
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
