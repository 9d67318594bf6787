#include "base/text.h"
#include "cli/agent/agent.h"
#include "mcp/gateway/client.h"
#include "mcp/gateway/config.h"
#include "tools/context/context.h"

/* ls */

static void add_indented(Buf *out, const char *text)
{
    AUTO_FREE char *copy = strdup(text ?: "");
    char *rest = copy;
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        if (!line[0])
            continue;
        buf_puts(out, "    ");
        text_add_printable(out, line);
        buf_putc(out, '\n');
    }
}

static void add_server(Buf *out, const json_t *server, int width)
{
    AUTO_BUF Buf line = {0};
    const json_t *tools = json_object_get(server, "tools");
    const json_t *args = json_object_get(server, "args");
    buf_printf(&line, "%-*s  %-8s  ", width, json_get_text(server, "name"),
               json_get_text(server, "state"));
    if (json_is_array(tools))
        buf_printf(&line, "%5zu  ", json_array_size(tools));
    else
        buf_printf(&line, "%5s  ", "-");
    text_add_quoted(&line, json_get_text(server, "command") ?: json_get_text(server, "url") ?: "");
    for (size_t index = 0; index < json_array_size(args); index++) {
        buf_putc(&line, ' ');
        text_add_quoted(&line, json_string_value(json_array_get(args, index)) ?: "");
    }
    text_add_printable(out, buf_text(&line));
    buf_putc(out, '\n');
    const json_t *error = json_object_get(server, "error");
    if (json_is_object(error)) {
        add_indented(out, json_get_text(error, "message"));
        add_indented(out, json_get_text(error, "fix"));
        add_indented(out, json_get_text(server, "log"));
    }
}

static int print_servers(const json_t *servers, Error *err)
{
    int width = (int)strlen("SERVER");
    for (size_t index = 0; index < json_array_size(servers); index++)
        width = MAX(width, (int)strlen(json_get_text(json_array_get(servers, index), "name")));
    AUTO_BUF Buf text = {0};
    if (json_array_size(servers) > 0)
        buf_printf(&text, "%-*s  %-8s  TOOLS  COMMAND\n", width, "SERVER", "STATE");
    for (size_t index = 0; index < json_array_size(servers); index++)
        add_server(&text, json_array_get(servers, index), width);
    return print_text(&text, err);
}

static int list(Sandbox *workspace, const Strings *operands UNUSED, const Arguments *arguments,
                Error *err)
{
    bool start = arguments_has(arguments, "start");
    AUTO_JSON json_t *servers = gateway_list(workspace, start, err);
    if (!servers ||
        (arguments_has(arguments, "json") ? print_json : print_servers)(servers, err) < 0)
        return -1;
    for (size_t index = 0; start && index < json_array_size(servers); index++) {
        const json_t *server = json_array_get(servers, index);
        if (!same(json_get_text(server, "state"), "running"))
            return fail(err, "gateway", "MCP server \"%s\" does not run",
                        json_get_text(server, "name"));
    }
    return 0;
}

/* add */

static int add_variable(json_t *variables, const char *given, Error *err)
{
    size_t length = strcspn(given, "=");
    const char *value = given[length] ? given + length + 1 : getenv(given);
    if (!value)
        return fail(err, "usage", "--env %s: there is no such variable to pass on", given);
    AUTO_FREE char *name = strndup(given, length);
    if (json_object_set_new(variables, name, json_string(value)) < 0)
        return fail(err, "usage", "--env: an MCP server's variables must be UTF-8");
    return 0;
}

static json_t *server_from_command(const char *name, const Arguments *arguments, Error *err)
{
    AUTO_JSON json_t *variables = json_object();
    vec_each (given, &arguments->flags)
        if (same(given->flag->name, "env") && add_variable(variables, given->value, err) < 0)
            return NULL;
    AUTO_JSON json_t *args = json_array();
    bool is_text = true;
    for (const char *const *word = arguments->command + 1; *word; word++)
        is_text &= json_array_append_new(args, json_string(*word)) == 0;
    AUTO_JSON json_t *document =
        json_pack("{s{s{ss sO sO ss?}}}", "mcpServers", name, "command", arguments->command[0],
                  "args", args, "env", variables, "cwd", arguments_value(arguments, "cwd"));
    if (document && is_text)
        return config_check(document, err);
    fail(err, "usage", "an MCP server's name and command must be UTF-8");
    return NULL;
}

static int add_header(json_t *headers, const char *given, Error *err)
{
    size_t length = strcspn(given, ":");
    AUTO_FREE char *name = strndup(given, length);
    if (!given[length] || json_object_set_new(headers, name, json_string(given + length + 1)) < 0)
        return fail(err, "usage", "--header takes 'NAME: VALUE', in UTF-8");
    return 0;
}

static json_t *server_from_url(const char *name, const Arguments *arguments, Error *err)
{
    AUTO_JSON json_t *headers = json_object();
    vec_each (given, &arguments->flags)
        if (same(given->flag->name, "header") && add_header(headers, given->value, err) < 0)
            return NULL;
    AUTO_JSON json_t *document = json_pack("{s{s{ss sO}}}", "mcpServers", name, "url",
                                           arguments_value(arguments, "url"), "headers", headers);
    if (document)
        return config_check(document, err);
    fail(err, "usage", "an MCP server's name and URL must be UTF-8");
    return NULL;
}

static json_t *servers_from_file(Sandbox *workspace, const char *path, Error *err)
{
    if (context_check_source_for(workspace, path, err) < 0)
        return NULL;
    json_t *servers = read_mcp_config(path, err);
    if (!servers && err->errnum == ENOENT)
        with_fix(err, "name an mcpServers file, or a server and then --url URL or -- COMMAND...");
    return servers;
}

static int check_flags_fit(const Arguments *arguments, bool has_command, bool has_url, Error *err)
{
    if (has_command && has_url)
        return fail(err, "usage", "a server has a command or a --url, not both");
    if (!has_command && (arguments_has(arguments, "env") || arguments_has(arguments, "cwd")))
        return fail(err, "usage", "--env and --cwd go with a command, not with a file or a URL");
    if (!has_url && arguments_has(arguments, "header"))
        return fail(err, "usage", "--header goes with --url");
    return 0;
}

/* We are about to end, so only a keeper can hold such a key. */
static int hand_over_keys(Sandbox *workspace, Error *err)
{
    AUTO_JSON json_t *started = workspace_ask(workspace, &(Question){"start"}, err);
    if (started)
        print_note("keys are not stored, so this one lasts until the workspace stops; written as "
                   "${NAME}, it would be taken from the environment at each start");
    return started ? 0 : -1;
}

static int add(Sandbox *workspace, const Strings *operands, const Arguments *arguments, Error *err)
{
    const char *operand = operands->items[0];
    bool has_command = arguments->command && arguments->command[0];
    bool has_url = arguments_has(arguments, "url");
    if (check_flags_fit(arguments, has_command, has_url, err) < 0)
        return -1;
    AUTO_JSON json_t *servers = has_command ? server_from_command(operand, arguments, err)
                                : has_url   ? server_from_url(operand, arguments, err)
                                            : servers_from_file(workspace, operand, err);
    bool is_typed = has_command || has_url;
    Addition addition = {is_typed || same(operand, "-") ? NULL : operand, is_typed,
                         arguments_has(arguments, "replace")};
    int in_memory = servers ? gateway_add(workspace, servers, &addition, err) : -1;
    return in_memory > 0 ? hand_over_keys(workspace, err) : in_memory;
}

/* rm */

static int remove_each(Sandbox *workspace, const Strings *names, const Arguments *arguments UNUSED,
                       Error *err)
{
    vec_each (name, names)
        if (gateway_remove(workspace, *name, err) < 0)
            return -1;
    return 0;
}

static const Verb verbs[] = {
    {"ls", "[--json] [--start]", 0, 0, " json start ", list},
    {"add", "FILE, or hutch gateway add NAME SERVER --url URL|-- COMMAND...", 1, 1,
     " replace env cwd url header -- ", add},
    {"rm", "SERVER...", 1, SIZE_MAX, "", remove_each},
    {0},
};

static int run(const Arguments *arguments, Error *err)
{
    return verb_run("gateway", verbs, arguments, err);
}

const Subcommand gateway_subcommand = {
    .name = "gateway",
    .usage = "ls|add|rm NAME ...",
    .summary = "manage the MCP servers of a workspace",
    .details = "  ls NAME                         list them, and say why one has failed\n"
               "  add NAME SERVER -- COMMAND...   add one that runs inside\n"
               "  add NAME SERVER --url URL       add a remote one\n"
               "  add NAME FILE                   add those of an mcpServers file\n"
               "  rm NAME SERVER...               end and remove them\n"
               "\n"
               "A server starts at its first use. Its tools are named SERVER__TOOL.",
    .example = "hutch gateway add dev files -- mcp-server-filesystem .",
    .flags =
        (const Flag[]){
            {"json", NULL, "ls: print JSON"},
            {"start", NULL, "ls: start each server first, and fail if one does not"},
            {"env", "NAME[=VALUE]", "add: a variable for this server"},
            {"cwd", "DIR", "add: where it starts, inside"},
            {"url", "URL", "add: a remote server, under the workspace's network rules"},
            {"header", "'NAME: VALUE'",
             "add: a header for it; a key or a ${VARIABLE} stays outside"},
            {"replace", NULL, "add: replace a server of the same name"},
            {0},
        },
    .min_words = 1,
    .max_words = -1,
    .takes_command = true,
    .run = run,
};
