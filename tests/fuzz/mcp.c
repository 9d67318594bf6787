/* MCP, as a client sends it to the server, and as a server inside sends it to the gateway. */
#include "fuzz.h"

#include "base/text.h"
#include "mcp/gateway/catalog.h"
#include "mcp/gateway/config.h"
#include "mcp/gateway/env_file.h"
#include "mcp/gateway/expand.h"
#include "mcp/lines.h"
#include "mcp/session.h"
#include "tools/client.h"

STAND_IN(int, gateway_watch, Sandbox *workspace UNUSED, Error *err)
{
    return fail(err, "stopped", "there is no workspace");
}

STAND_IN(Request *, request_start, Sandbox *workspace UNUSED, const Question *question, Error *err)
{
    if (question->arguments)
        check_sendable(question->arguments);
    fail(err, "stopped", "there is no workspace");
    return NULL;
}

typedef struct {
    Session *session;
    json_t *messages;
    size_t open_origins;
} Client;

static void on_send(void *state, void *origin UNUSED, const json_t *message, bool last)
{
    Client *client = state;
    INSIST(!last || client->open_origins-- > 0);
    if (!message)
        return;
    check_sendable(message);
    const json_t *first = json_is_array(message) ? json_array_get(message, 0) : message;
    INSIST(rpc_text_is(json_object_get(first, "jsonrpc"), "2.0"));
    INSIST(!last || !json_object_get(first, "result") != !json_object_get(first, "error"));
}

static void on_watch(void *state UNUSED, int fd UNUSED, bool wanted UNUSED)
{
}

static void on_message(void *state, json_t *message, const Error *problem, const Buf *line UNUSED)
{
    Client *client = state;
    json_array_append_new(client->messages,
                          json_pack("[s? O?]", problem ? problem->code : NULL, message));
    if (problem) {
        check_error(problem);
    } else if (client->session) {
        client->open_origins++;
        session_receive(client->session, message, client);
    }
}

static void feed(Client *client, const Buf *input, size_t step)
{
    Lines lines = {.receive = on_message, .receiver = client, .limit = 600};
    for (size_t at = 0; at < input->size; at += step) {
        lines_feed(&lines, input->data + at, MIN(step, input->size - at));
        INSIST(lines.line.size <= lines.limit);
    }
    lines_finish(&lines);
    lines_clear(&lines);
}

/* Each message is ended exactly once, and it does not matter how the stream is cut. */
TARGET(mcp)
{
    AUTO_JSON json_t *at_once = json_array();
    AUTO_JSON json_t *in_pieces = json_array();
    Client client = {.messages = at_once};
    client.session = session_new(&(SessionSetup){.instructions = "Hello."},
                                 &(Transport){on_send, on_watch, .state = &client});
    feed(&client, input, input->size);
    session_wind_down(client.session);
    session_free(client.session);
    INSIST(client.open_origins == 0);
    feed(&(Client){.messages = in_pieces}, input, 1 + input->size % 61);
    INSIST(json_equal(at_once, in_pieces));
}

static void check_tools(const Catalog *catalog)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    check_sendable(catalog->tools);
    INSIST(json_array_size(catalog->tools) == json_object_size(catalog->originals));
    for (size_t i = 0; i < json_array_size(catalog->tools); i++) {
        const json_t *tool = json_array_get(catalog->tools, i);
        const char *name = json_get_text(tool, "name");
        INSIST(starts_with(name, "s__") && !name[strspn(name, allowed)]);
        INSIST(strlen(name) <= CATALOG_MAX_NAME && json_object_get(catalog->originals, name));
        const json_t *schema = json_object_get(tool, "inputSchema");
        INSIST(rpc_text_is(json_object_get(schema, "type"), "object"));
    }
}

static void check_reply(const json_t *reply)
{
    AUTO_BUF Buf text = {0};
    AUTO_JSON json_t *oldest = json_string("2024-11-05");
    json_t *content = json_object_get(reply, "content");
    INSIST(json_is_array(content));
    reply_add_text_to(&text, reply);
    revision_adapt_content(revision_find(oldest, false), content);
    check_sendable(reply);
}

/* The result of tools/list or of tools/call. */
TARGET(gateway)
{
    Error err;
    AUTO_JSON json_t *result = rpc_parse(input->data, input->size, &err);
    if (!result) {
        check_error(&err);
        return;
    }
    AUTO_CATALOG Catalog catalog = {0};
    AUTO_BUF Buf notes = {0};
    if (catalog_add(&catalog, "s__", json_object_get(result, "tools"), &notes, &err) == 0) {
        catalog_filter(&catalog, result, &notes);
        check_tools(&catalog);
    }
    AUTO_JSON json_t *reply = catalog_reply(result, &err);
    if (reply)
        check_reply(reply);
    else
        check_error(&err);
}

/* What is stored is checked again when it is read, and must come out the same. */
TARGET(mcp_config)
{
    Error err;
    AUTO_ARENA Arena arena = {0};
    const char *variables[] = {"A=${B}", "EMPTY="};
    if (!config_expand(&arena, input->data, &(Strings){variables, COUNT(variables)}, &err))
        check_error(&err);
    AUTO_JSON json_t *servers = config_parse(input->data, input->size, "mcp.json", &err);
    if (!servers) {
        check_error(&err);
        return;
    }
    check_sendable(servers);
    AUTO_JSON json_t *document = json_pack("{sO}", "mcpServers", servers);
    AUTO_JSON json_t *again = config_check(document, &err);
    INSIST(json_equal(servers, again));
}

/* No entry may be one that "env" would take for a variable to pass on from the host. */
TARGET(env_file)
{
    Error err;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings entries = {0};
    if (env_file_parse(input->data, input->size, &arena, &entries, &err) < 0)
        check_error(&err);
    vec_each (entry, &entries)
        INSIST(**entry != '=' && (*entry)[strcspn(*entry, "=* \n")] == '=');
}
