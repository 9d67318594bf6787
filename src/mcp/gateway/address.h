/* What a remote server's URL and headers must be like. The error is "mcp_config". */
#pragma once

#include "base/error.h"
#include "policy/network/endpoint.h"

typedef struct {
    Endpoint host; /* always with a port */
    bool is_secure;
} UrlOrigin;

/* No message quotes the URL, which may hold a key. */
int url_parse(const char *url, UrlOrigin *out, Error *err);

bool header_is_name(const char *name);
/* Whether the transport sets this one itself. Users copy some of those from examples for curl. */
bool header_is_ours(const char *name);
int header_check_value(const char *value, Error *err);
