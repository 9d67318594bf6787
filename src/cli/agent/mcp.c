#include <poll.h>
#include <signal.h>

#include "cli/agent/agent.h"
#include "mcp/gateway/client.h"
#include "mcp/stdio.h"
#include "os/wakeup.h"
#include "tools/context/instructions.h"
#include "workspace/keep.h"
#include "workspace/listing.h"

/* What the flags name, read before anything is made. */
typedef struct {
    const char *config_path;
    json_t *servers;
    const char *template_path;
    Buf template;
} Inputs;

static void inputs_free(Inputs *inputs)
{
    json_decref(inputs->servers);
    buf_free(&inputs->template);
}

static int read_inputs(const Arguments *arguments, Inputs *inputs, Error *err)
{
    size_t configs = 0;
    vec_each (given, &arguments->flags) {
        if (given->value && same(given->value, "-"))
            return fail(err, "usage", "--%s cannot be \"-\": the input is the MCP client's",
                        given->flag->name);
        configs += same(given->flag->name, "mcp-config");
    }
    if (configs > 1)
        return fail(err, "usage", "--mcp-config can be given once; put the servers in one file");
    inputs->config_path = arguments_value(arguments, "mcp-config");
    inputs->template_path = arguments_value(arguments, "instructions");
    if (inputs->config_path)
        inputs->servers = read_mcp_config(inputs->config_path, err);
    if (inputs->config_path && !inputs->servers)
        return -1;
    return inputs->template_path ? read_template(inputs->template_path, &inputs->template, err) : 0;
}

static int add_servers(Sandbox *workspace, const Inputs *inputs, Error *err)
{
    if (!inputs->config_path)
        return 0;
    if (context_check_source_for(workspace, inputs->config_path, err) < 0)
        return -1;
    AUTO_FREE char *real = realpath(inputs->config_path, NULL);
    return gateway_follow_file(workspace, inputs->servers, real ?: inputs->config_path, err);
}

/* A workspace that cannot start is our refusal, which clients show better than a failed call. */
static int start(Sandbox *workspace, Error *err)
{
    AUTO_REQUEST Request *request = request_start(workspace, &(Question){"start"}, err);
    int got = request ? HUTCH_AGAIN : -1;
    while (got == HUTCH_AGAIN || got == HUTCH_PROGRESS) {
        AUTO_JSON json_t *notice = NULL;
        got = request_wait(request, -1, &notice, err);
        if (got == HUTCH_PROGRESS && json_get_text(notice, "step"))
            print_note("%s", json_get_text(notice, "step"));
    }
    return got;
}

/* A client need not read our stderr, and a full pipe there must not stop the serving. */
static bool can_report(void)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0;
}

static void warn(const Error *problem)
{
    if (can_report())
        print_error(problem);
}

static Wakeup stop_wakeup = {-1, -1};
static volatile sig_atomic_t stopped_by;

static void on_signal(int number)
{
    stopped_by = number;
    wakeup_send(&stop_wakeup);
}

/* Most clients end a server by a signal, and must still be told where the files are. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction ours = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    signal(SIGPIPE, SIG_IGN);
    if (wakeup_open(&stop_wakeup) < 0)
        return;
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction now;
        if (sigaction(numbers[i], NULL, &now) == 0 && now.sa_handler != SIG_IGN)
            sigaction(numbers[i], &ours, NULL);
    }
}

static int serve(Sandbox *workspace, const Arguments *arguments, const Inputs *inputs, Error *err)
{
    if (add_servers(workspace, inputs, err) < 0 || start(workspace, err) < 0)
        return -1;
    AUTO_BUF Buf instructions = {0};
    const char *template = inputs->template_path ? buf_text(&inputs->template) : NULL;
    if ((template && context_check_source_for(workspace, inputs->template_path, err) < 0) ||
        instructions_add(&instructions, workspace, template, err) < 0)
        return -1;
    if (isatty(STDIN_FILENO))
        print_note("waiting for an MCP client on the standard input; Ctrl-D ends this");
    catch_signals();
    SessionSetup setup = {.workspace = workspace,
                          .instructions = buf_text(&instructions),
                          .unstructured = arguments_has(arguments, "unstructured")};
    return stdio_serve(&setup, &(StdioSetup){STDIN_FILENO, STDOUT_FILENO, stop_wakeup.fd, warn},
                       err);
}

/* It is listed under the name that its files would be kept under. It serves as well without. */
static int list_unnamed(const Sandbox *workspace, const char *name)
{
    Error ignored;
    AUTO_STORE Store *store = workspace && *name ? workspace_store(workspace, &ignored) : NULL;
    return store ? listing_add(store, name, &ignored) : -1;
}

static int run(const Arguments *arguments, Error *err)
{
    const char *name = arguments_value(arguments, "workspace");
    if (policy_flag(arguments->policy, OPT_COW) && !name) {
        fail(err, "usage", "--cow needs a name to keep the changes under");
        return with_fix(err, "add --workspace NAME, and review them with `hutch diff NAME`");
    }
    CLEANUP(inputs_free) Inputs inputs = {0};
    if (read_inputs(arguments, &inputs, err) < 0)
        return -1;
    const Policy *policy = arguments->policy->total > 0 ? arguments->policy : NULL;
    char kept_name[STORE_MAX_NAME + 1] = "";
    Sandbox *workspace = name ? workspace_open(name, policy, HUTCH_CREATE, err)
                              : workspace_open_for_model(policy, kept_name, err);
    AUTO_CLOSE int listed UNUSED = list_unnamed(workspace, kept_name);
    int outcome = workspace ? serve(workspace, arguments, &inputs, err) : -1;
    sandbox_close(workspace);

    AUTO_BUF Buf note = {0};
    keep_describe(kept_name, &note);
    if (note.size && can_report())
        print_note("%s", buf_text(&note));
    if (stopped_by)
        raise(stopped_by);
    return outcome;
}

static bool skips_default_profile(const Arguments *arguments)
{
    const char *name = arguments_value(arguments, "workspace");
    return name && arguments->policy->total == 0 && workspace_keeps_policy(name, arguments->policy);
}

const Subcommand mcp_subcommand = {
    .name = "mcp",
    .usage = "[POLICY] [--workspace NAME] [--mcp-config FILE]",
    .summary = "serve the agent tools to an MCP client on stdio",
    .details =
        "Without --workdir, the model gets an empty folder of its own.\n"
        "Without --workspace, the sandbox ends with the client. If the model has left files\n"
        "there, they are kept for 7 days in a workspace that `hutch ls` lists.",
    .example = "claude mcp add hutch -- hutch mcp --workdir .",
    .flags =
        (const Flag[]){
            {"workspace", "NAME", "use this workspace, and make it if need be"},
            {"mcp-config", "FILE", "run the servers of this mcpServers file inside"},
            {"instructions", "FILE", "a template for what the model is told"},
            {"unstructured", NULL, "send text and images without structured results"},
            {0},
        },
    .policy = TAKES_WHOLE_POLICY,
    .skips_default_profile = skips_default_profile,
    .run = run,
};
