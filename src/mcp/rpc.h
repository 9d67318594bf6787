/* JSON-RPC 2.0 messages, as the Model Context Protocol uses them. */
#pragma once

#include "base/json.h"

enum {
    RPC_MAX_SIZE = 16 * MIB, /* of one message */

    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_UNSUPPORTED_VERSION = -32022,
    RPC_REMOTE_ERROR = -32099, /* hutch-remote could not get an answer; "data" has a "fix" */
};

/* Keys of "_meta". */
#define META_VERSION "io.modelcontextprotocol/protocolVersion"
#define META_CLIENT "io.modelcontextprotocol/clientInfo"
#define META_CAPABILITIES "io.modelcontextprotocol/clientCapabilities"
#define META_SERVER "io.modelcontextprotocol/serverInfo"
#define META_SUBSCRIPTION "io.modelcontextprotocol/subscriptionId"

/* Each takes the reference of its last value. `params` may be NULL. */
json_t *rpc_request(json_int_t id, const char *method, json_t *params);
json_t *rpc_notification(const char *method, json_t *params);
json_t *rpc_result(const json_t *id, json_t *result);
/* An id that is NULL or not valid is sent as null. */
json_t *rpc_error(const json_t *id, int code, const char *format, ...) PRINTF(3, 4);

/* A string or a whole number, as request ids and progress tokens must be. */
bool rpc_is_id(const json_t *value);
/* Whether the value is this very string; one with a NUL in it never is. */
bool rpc_text_is(const json_t *value, const char *text);
/* The "_meta" of parameters or a result, which is made if there is none. */
json_t *rpc_meta(json_t *object);
/* How hutch names itself, as a server and as a client. */
json_t *rpc_identity(void);

/*
 * Also takes what other languages write and jansson refuses: half of a surrogate pair and invalid
 * UTF-8 become U+FFFD, and an integer past 64 bits becomes a real. The error is "malformed", or
 * json_check_cost's.
 */
json_t *rpc_parse(const char *data, size_t size, Error *err);
