/* What clients send to `hutch serve`, as far as hutch reads it and not libmicrohttpd. */
#include "fuzz.h"

#include "http/access.h"
#include "http/api/command.h"
#include "http/mcp/envelope.h"
#include "http/mcp/state.h"
#include "http/routes.h"
#include "mcp/rpc.h"
#include "policy/plan.h"

static const Buf *body;
static Strings headers;
static Policy server_policy;
static Site site = {.policy = &server_policy,
                    .ceiling = {.timeout_us = 60000000, .memory = GIB, .max_output = MIB},
                    .token = {"word"},
                    .is_loopback = true};

STAND_IN(const char *, call_body, HttpCall *call UNUSED, size_t *size)
{
    *size = body->size;
    return body->data;
}

STAND_IN(Site *, call_site, const HttpCall *call UNUSED)
{
    return &site;
}

/* No request may widen the server's policy, or copy a variable of the server's. */
TARGET(http_command)
{
    Error err;
    Streaming streaming = STREAMING_OFF;
    body = input;
    if (!policy_has(site.policy, OPT_TIMEOUT)) {
        INSIST(policy_add(site.policy, OPT_TIMEOUT, "60", NULL, "/", &err) == 0);
        INSIST(policy_add(site.policy, OPT_MEMORY, "1G", NULL, "/", &err) == 0);
    }
    AUTO_COMMAND Command *command = command_from_call(NULL, &streaming, NULL, &err);
    if (!command) {
        check_error(&err);
        INSIST(same(err.code, "request") || same(err.code, "ceiling"));
        return;
    }
    INSIST(command->argv.count > 0);
    for (OptionId id = 0; id < OPT_COUNT; id++)
        INSIST(!policy_has(command->options, id) || options[id].traits & OPTION_PER_CALL);
    policy_each (variable, command->options, OPT_ENV)
        INSIST(strchr(variable->text, '='));
    Limits limits = site.ceiling;
    limits_apply(&limits, command->options);
    INSIST(limits.timeout_us > 0 && limits.timeout_us <= site.ceiling.timeout_us);
    INSIST(limits.memory > 0 && limits.memory <= site.ceiling.memory);
    INSIST(limits.max_output > 0 && limits.max_output <= site.ceiling.max_output);
}

static void check_value(const char *text)
{
    Error err;
    if (token_is_in(&site.token, text))
        INSIST(ends_with(text, " word") || strncasecmp(text, "Basic ", 6) == 0);
    if (access_check_host(&site, text, &err) == 0)
        INSIST(*text == '[' || starts_with(text, "127.") || strncasecmp(text, "localhost", 9) == 0);
    else
        check_error(&err);
    if (access_check_origin(&site, text, "localhost", &err) == 0)
        INSIST(strcasestr(text, "://localhost"));
    for (const HttpRoute *route = http_routes; route < http_routes + http_route_count; route++) {
        size_t length = 0;
        const char *part =
            http_route_matches(route, text) ? http_route_part(route, text, "name", &length) : NULL;
        INSIST(!part || (length > 0 && strcspn(part, "/") == length));
    }
}

/* Each line is tried as a credential, a Host, an Origin and a path. */
TARGET(http_head)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings lines = input_lines(input, &arena);
    vec_each (line, &lines)
        check_value(*line);
}

STAND_IN(const char *, call_header, const HttpCall *call UNUSED, const char *name)
{
    vec_each (line, &headers)
        if (starts_with(*line, name) && (*line)[strlen(name)] == ':')
            return *line + strlen(name) + 1;
    return NULL;
}

STAND_IN(const Revision *, mcp_session_find, McpState *state UNUSED, const char *id, Error *err)
{
    fail(err, "no_session", "there is no session %s", id);
    return NULL;
}

/* Headers, and then the MCP message that they must agree with. */
TARGET(http_mcp)
{
    Error err;
    AUTO_ARENA Arena arena = {0};
    Buf rest = *input;
    AUTO_BUF Buf head = input_part(&rest);
    AUTO_JSON json_t *message = rpc_parse(rest.data, rest.size, &err);
    CLEANUP(envelope_free) Envelope envelope = {0};
    headers = input_lines(&head, &arena);
    if (envelope_read(NULL, message, &envelope, &err) < 0)
        check_error(&err);
    else if (envelope.refusal)
        check_sendable(envelope.refusal);
    else
        INSIST(envelope.is_stateless != (envelope.revision != NULL));
    vec_free(&headers);
}
