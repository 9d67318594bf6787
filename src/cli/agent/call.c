#include "cli/agent/agent.h"

#include <signal.h>

#include "base/io.h"
#include "sandbox/result.h"
#include "tools/client.h"

static Request *volatile running;
static volatile sig_atomic_t stopped_by;

static void on_signal(int number)
{
    stopped_by = number;
    if (running)
        hutch_request_cancel(running);
}

/* The first signal cancels the call, whose output so far is still printed; the second ends us. */
static void set_handlers(void (*handler)(int))
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESETHAND}, NULL);
    }
}

static int print_line(const json_t *value, Error *err)
{
    AUTO_BUF Buf line = {0};
    json_add(&line, value, false);
    buf_putc(&line, '\n');
    return print_text(&line, err);
}

static json_t *await_answer(Request *request, Error *err)
{
    running = request;
    if (stopped_by)
        hutch_request_cancel(request);
    json_t *answer = NULL;
    for (int outcome = HUTCH_AGAIN; !answer && outcome != -1;) {
        AUTO_JSON json_t *value = NULL;
        outcome = request_wait(request, -1, &value, err);
        if (outcome == 0)
            answer = TAKE(value);
        else if (json_get_text(value, "step"))
            print_note("%s", json_get_text(value, "step"));
        else if (tools_is_streamed(value))
            outcome = print_line(value, err);
    }
    return answer;
}

static json_t *read_arguments(const Strings *words, Error *err)
{
    const char *text = words->count > 2 ? words->items[2] : "{}";
    if (!same(text, "-"))
        return tools_parse_arguments(text, strlen(text), err);
    AUTO_BUF Buf input = {0};
    if (read_all(STDIN_FILENO, &input, REQUEST_MAX_SIZE) == 0)
        return tools_parse_arguments(buf_text(&input), input.size, err);
    fail_errno_as(err, "usage", "read the arguments from standard input");
    return NULL;
}

/* The structured result, with the bytes of its images; or all of a reply that has none. */
static json_t *result_of(json_t *reply)
{
    json_t *result = json_object_get(reply, "structuredContent");
    size_t images = 0;
    size_t index;
    json_t *block;
    json_array_foreach (json_object_get(reply, "content"), index, block)
        if (same(json_get_text(block, "type") ?: "", "image"))
            json_object_set(json_array_get(json_object_get(result, "images"), images++), "data",
                            json_object_get(block, "data"));
    return result ?: reply;
}

static int print_model_text(const json_t *reply, Error *err)
{
    AUTO_BUF Buf text = {0};
    reply_add_text_to(&text, reply);
    if (text.size > 0 && text.data[text.size - 1] != '\n')
        buf_putc(&text, '\n');
    return print_text(&text, err);
}

static int print_reply(const Arguments *arguments, json_t *reply, Error *err)
{
    if (arguments_has(arguments, "stream")) {
        AUTO_JSON json_t *last = json_pack("{sO}", "reply", reply);
        return print_line(last, err);
    }
    if (arguments_has(arguments, "text"))
        return print_model_text(reply, err);
    return print_json(arguments_has(arguments, "reply") ? reply : result_of(reply), err);
}

/* A command that failed is a result like any other: it was the tool's job to report it. */
static int exit_status(const json_t *reply)
{
    const char *status = json_get_text(json_object_get(reply, "structuredContent"), "status");
    if (stopped_by)
        return 128 + stopped_by;
    return reply_is_failed(reply) && (!status || same(status, "refused")) ? EXIT_REFUSED : 0;
}

/* Without a tool, the answer is the list of them. */
static json_t *ask(Sandbox *workspace, const char *tool, const json_t *values, unsigned flags,
                   Error *err)
{
    /* The command may be running, and be sent a signal, before we are back from starting it. */
    set_handlers(on_signal);
    AUTO_REQUEST Request *request = tool ? tools_start_with(workspace, tool, values, flags, err)
                                         : tools_start_list(workspace, err);
    json_t *answer = request ? await_answer(request, err) : NULL;
    set_handlers(SIG_DFL);
    return answer;
}

static int run_call(const Arguments *arguments, Error *err)
{
    const Strings *words = &arguments->words;
    bool streams = arguments_has(arguments, "stream");
    if (streams && arguments_has(arguments, "text"))
        return fail(err, "usage", "--stream prints lines of JSON, and cannot go with --text");
    AUTO_JSON json_t *values = read_arguments(words, err);
    AUTO_SANDBOX Sandbox *workspace = values ? workspace_open(words->items[0], NULL, 0, err) : NULL;
    if (!workspace)
        return -1;
    const char *tool = words->count > 1 ? words->items[1] : NULL;
    AUTO_JSON json_t *reply = ask(workspace, tool, values, streams ? CALL_STREAMS : 0, err);
    if (reply && !tool)
        return print_json(reply, err);
    if (!reply || print_reply(arguments, reply, err) < 0)
        return -1;
    return exit_status(reply);
}

static const Flag flags[] = {
    {"text", NULL, "print the text that a model would read"},
    {"reply", NULL, "print the whole reply, as MCP carries it"},
    {"stream", NULL, "print output and results as they come, and then the reply: lines of JSON"},
    {0},
};

const Subcommand call_subcommand = {
    .name = "call",
    .usage = "NAME [TOOL [JSON]]",
    .summary = "call one agent tool, and print its result as JSON",
    .details =
        "The tools are shell, python, job, read, write, edit, glob, grep and notebook. Without\n"
        "TOOL it lists them with their arguments. A JSON of \"-\" is read from standard input.\n"
        "It exits with 0 if the tool did its work, even if the command in it failed.",
    .example = "hutch call demo python '{\"code\": \"print(6 * 7)\"}'",
    .flags = flags,
    .min_words = 1,
    .max_words = 3,
    .run = run_call,
};
