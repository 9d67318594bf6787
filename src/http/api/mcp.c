/* MCP's streamable HTTP transport, for the revisions with `initialize` and for those without. */
#include "http/api/api.h"
#include "http/mcp/envelope.h"
#include "http/mcp/talk.h"
#include "http/served.h"
#include "mcp/rpc.h"
#include "tools/context/instructions.h"

static bool asks_for(const json_t *message, const char *method)
{
    return rpc_text_is(json_object_get(message, "method"), method);
}

static bool is_request(const json_t *message)
{
    return json_object_get(message, "id") && json_object_get(message, "method");
}

static bool has_request(const json_t *message)
{
    for (size_t i = 0; i < json_array_size(message); i++)
        if (is_request(json_array_get(message, i)))
            return true;
    return is_request(message);
}

/* The request to be cancelled runs on another worker, in a Session of its own. */
static void pass_on_cancels(McpState *state, const char *session, const json_t *message)
{
    bool is_batch = json_is_array(message);
    for (size_t i = 0; i < (is_batch ? json_array_size(message) : 1); i++) {
        const json_t *each = is_batch ? json_array_get(message, i) : message;
        json_t *id = json_object_get(json_object_get(each, "params"), "requestId");
        if (!asks_for(each, "notifications/cancelled") || !rpc_is_id(id))
            continue;
        AUTO_JSON json_t *letter =
            rpc_notification("notifications/cancelled", json_pack("{sO}", "requestId", id));
        mailbox_post(state, session, letter);
    }
}

/* Returns the workspace. `own` gets it too if it is the caller's to close. */
static Sandbox *find_workspace(HttpCall *call, Sandbox **own, Error *err)
{
    if (call_part(call, "name"))
        return *own = served_sandbox(call, err);
    return mcp_shared_workspace(call_site(call), err);
}

static int converse(Talk *talk, const Envelope *envelope, const json_t *message, Error *err)
{
    AUTO_SANDBOX Sandbox *own = NULL;
    AUTO_BUF Buf instructions = {0};
    Sandbox *workspace = find_workspace(talk->call, &own, err);
    bool greets = asks_for(message, "initialize") || asks_for(message, "server/discover");
    if (!workspace || (greets && (served_start(talk->call, workspace, err) < 0 ||
                                  instructions_add(&instructions, workspace, NULL, err) < 0)))
        return -1;
    SessionSetup setup = {workspace, buf_text(&instructions), .revision = envelope->revision};
    return talk_run(talk, &setup, message, err);
}

static int begin_session(HttpCall *call, const json_t *response, Error *err)
{
    const json_t *agreed = json_object_get(json_object_get(response, "result"), "protocolVersion");
    const Revision *revision = revision_find(agreed, false);
    char id[RANDOM_HEX_SIZE];
    if (!revision)
        return 0;
    if (mcp_session_begin(call_site(call)->mcp, revision, id, err) < 0)
        return -1;
    call_add_header(call, SESSION_HEADER, id);
    return 0;
}

static int reply(Talk *talk, const Envelope *envelope, const json_t *message, Error *err)
{
    HttpCall *call = talk->call;
    /* A request that was cancelled has no response, and only a stream can end without one. */
    if (!talk->response && has_request(message))
        talk_begin_stream(talk);
    if (talk->is_stream)
        return 0;
    if (!talk->response)
        return call_reply(call, 202, NULL, NULL, err);
    if (asks_for(message, "initialize") && begin_session(call, talk->response, err) < 0)
        return -1;
    int status = envelope_status(envelope, talk->response);
    return call_reply_json(call, status, TAKE(talk->response), err);
}

static int refuse_without_events(Error *err)
{
    return fail(err, "not_acceptable", "to listen, Accept must include text/event-stream");
}

int api_mcp_send(HttpCall *call, Error *err)
{
    size_t size;
    const char *text = call_body(call, &size);
    if (size > RPC_MAX_SIZE)
        return fail(err, "too_large", "an MCP message may have at most 16 MiB");
    AUTO_JSON json_t *message = rpc_parse(text, size, err);
    if (!message && same(err->code, "too_large"))
        return -1;
    if (!message)
        return call_reply_json(call, 400, rpc_error(NULL, RPC_PARSE_ERROR, "%s", err->message),
                               err);
    CLEANUP(envelope_free) Envelope envelope = {0};
    if (envelope_read(call, message, &envelope, err) < 0)
        return -1;
    if (envelope.refusal)
        return call_reply_json(call, 400, TAKE(envelope.refusal), err);

    McpState *state = call_site(call)->mcp;
    pass_on_cancels(state, envelope.session, message);
    CLEANUP(talk_free) Talk talk = {call};
    bool listens = envelope.is_stateless && asks_for(message, "subscriptions/listen");
    if (listens && !talk_can_stream(&talk))
        return refuse_without_events(err);
    if (mailbox_open(&talk.mailbox, state, envelope.session, listens, err) < 0 ||
        converse(&talk, &envelope, message, err) < 0)
        return -1;
    return reply(&talk, &envelope, message, err);
}

/* 405 is how MCP says that there is no stream to listen to, or no session to end. */
static int offer_only_post(HttpCall *call, Error *err)
{
    call_add_header(call, "Allow", "POST");
    error_set_code(err, "method");
    return -1;
}

/* Returns 1 if the request has been answered with a refusal. */
static int find_session(HttpCall *call, Envelope *envelope, Error *err)
{
    if (envelope_read(call, NULL, envelope, err) < 0)
        return -1;
    if (envelope->refusal)
        return call_reply_json(call, 400, TAKE(envelope->refusal), err) < 0 ? -1 : 1;
    if (envelope->session)
        return 0;
    fail(err, "method", "without the " SESSION_HEADER " that initialize gave, there is only POST");
    return offer_only_post(call, err);
}

int api_mcp_listen(HttpCall *call, Error *err)
{
    CLEANUP(envelope_free) Envelope envelope = {0};
    int found = find_session(call, &envelope, err);
    if (found != 0)
        return MIN(found, 0);
    CLEANUP(talk_free) Talk talk = {call};
    if (!talk_can_stream(&talk))
        return refuse_without_events(err);
    if (mailbox_open(&talk.mailbox, call_site(call)->mcp, envelope.session, true, err) < 0)
        return offer_only_post(call, err);
    return converse(&talk, &envelope, NULL, err);
}

int api_mcp_end(HttpCall *call, Error *err)
{
    CLEANUP(envelope_free) Envelope envelope = {0};
    int found = find_session(call, &envelope, err);
    if (found != 0)
        return MIN(found, 0);
    mcp_session_end(call_site(call)->mcp, envelope.session);
    return call_reply_nothing(call);
}
