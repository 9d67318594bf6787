#include "http/mcp/envelope.h"

#include "base/text.h"
#include "http/mcp/state.h"
#include "mcp/rpc.h"

#define VERSION_HEADER "MCP-Protocol-Version"
#define BEFORE_THE_HEADER "2025-03-26"
#define BASE64_START "=?base64?"
#define BASE64_END "?="

enum {
    RPC_HEADER_MISMATCH = -32020
};

static bool name_matches(const char *header, const json_t *name)
{
    size_t length = strlen(header);
    size_t frame = strlen(BASE64_START BASE64_END);
    if (length < frame || !starts_with(header, BASE64_START) || !ends_with(header, BASE64_END))
        return rpc_text_is(name, header);
    AUTO_FREE char *encoded = strndup(header + strlen(BASE64_START), length - frame);
    AUTO_BUF Buf decoded = {0};
    return encoded && base64_add_decoded(&decoded, encoded) &&
           decoded.size == json_string_length(name) && rpc_text_is(name, buf_text(&decoded));
}

/* A proxy may have acted on the headers, so they must say what the message does. */
static const char *find_mismatch(const HttpCall *call, const json_t *message, const json_t *version)
{
    const json_t *method = json_object_get(message, "method");
    const json_t *name = json_object_get(json_object_get(message, "params"), "name");
    const char *header = call_header(call, VERSION_HEADER);
    if (!header || !rpc_text_is(version, header))
        return VERSION_HEADER;
    if (!revision_find(version, true))
        return NULL; /* the Session refuses it, and says which versions it has */
    header = call_header(call, "Mcp-Method");
    if (!header || !rpc_text_is(method, header))
        return "Mcp-Method";
    header = call_header(call, "Mcp-Name");
    if (rpc_text_is(method, "tools/call") && json_is_string(name) &&
        (!header || !name_matches(header, name)))
        return "Mcp-Name";
    return NULL;
}

static json_t *check_stateless(const HttpCall *call, const json_t *message, const json_t *meta)
{
    const json_t *id = json_object_get(message, "id");
    const json_t *version = json_object_get(meta, META_VERSION);
    if (!id || !json_is_string(json_object_get(message, "method")))
        return NULL;
    if (!json_is_string(version) || !json_is_object(json_object_get(meta, META_CAPABILITIES)))
        return rpc_error(id, RPC_INVALID_PARAMS,
                         "_meta needs the string " META_VERSION
                         " and the object " META_CAPABILITIES);
    const char *wrong = find_mismatch(call, message, version);
    return wrong ? rpc_error(id, RPC_HEADER_MISMATCH,
                             "The header %s is missing, or differs from the message", wrong)
                 : NULL;
}

static json_t *refuse_version(const json_t *message, const json_t *requested)
{
    json_t *refusal = rpc_error(json_object_get(message, "id"), RPC_UNSUPPORTED_VERSION,
                                "Unsupported protocol version");
    json_t *supported = revision_names(true);
    AUTO_JSON json_t *older = revision_names(false);
    json_array_extend(supported, older);
    json_object_set_new(json_object_get(refusal, "error"), "data",
                        json_pack("{so sO}", "supported", supported, "requested", requested));
    return refusal;
}

int envelope_read(HttpCall *call, const json_t *message, Envelope *out, Error *err)
{
    const json_t *meta = json_object_get(json_object_get(message, "params"), "_meta");
    AUTO_JSON json_t *version = json_text(call_header(call, VERSION_HEADER) ?: BEFORE_THE_HEADER);
    *out = (Envelope){json_object_get(meta, META_VERSION) || revision_find(version, true)};
    if (out->is_stateless) {
        out->refusal = check_stateless(call, message, meta);
        return 0;
    }
    out->revision = revision_find(version, false);
    if (!out->revision) {
        out->refusal = refuse_version(message, version);
        return 0;
    }
    if (!rpc_text_is(json_object_get(message, "method"), "initialize"))
        out->session = call_header(call, SESSION_HEADER);
    if (out->session)
        out->revision = mcp_session_find(call_site(call)->mcp, out->session, err);
    return out->revision ? 0 : -1;
}

int envelope_status(const Envelope *envelope, const json_t *response)
{
    switch (json_get_integer(json_object_get(response, "error"), "code")) {
    case RPC_INVALID_REQUEST:
    case RPC_UNSUPPORTED_VERSION:
        return 400;
    case RPC_NO_METHOD:
        /* To an older client, 404 would mean that its session has ended. */
        return envelope->is_stateless ? 404 : 200;
    default:
        return 200;
    }
}
