/*
 * The usual "mcpServers" JSON, and the checked form in which a workspace stores each server:
 *
 *     {"command", "args": [], "env": {}, "envFile"?, "cwd"?, "enabled_tools"?,
 *      "disabled_tools"?, "startup_timeout_sec"?, "tool_timeout_sec"?}
 *
 * A remote server has "url", "headers" and "transport"? in place of the first five. See keys.h too.
 */
#pragma once

#include "base/arena.h"
#include "base/json.h"

enum {
    CONFIG_MAX_SIZE = MIB,
    CONFIG_MAX_SERVERS = 64,
    CONFIG_MAX_NAME = 64,
    CONFIG_MAX_TOOLS = 1000, /* in each list of names */
    CONFIG_MAX_HEADERS = 64,
};

#define PREFIX_END "__"

/* These give the servers by name, without the disabled ones. The error is "mcp_config". */
json_t *config_check(const json_t *document, Error *err);
json_t *config_parse(const char *data, size_t size, const char *source, Error *err);

static inline bool config_is_remote(const json_t *server)
{
    return json_object_get(server, "url");
}

typedef struct {
    char text[CONFIG_MAX_NAME + sizeof PREFIX_END];
} Prefix;

/* What the names of a server's tools start with. No prefix is the start of another. */
Prefix config_prefix(const char *name);
/* Whether these servers can stand in one gateway: few enough, and with a prefix each. */
int config_check_together(const json_t *servers, Error *err);
