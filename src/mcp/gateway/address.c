#include "mcp/gateway/address.h"

#include <strings.h>

#define CODE "mcp_config"
#define TOKEN_CHARACTERS                                                                           \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"

static const char *const own_headers[] = {
    "Accept",         "Accept-Encoding",   "Connection", "Content-Length", "Content-Type",
    "Expect",         "Last-Event-ID",     "Mcp-Method", "Mcp-Name",       "MCP-Protocol-Version",
    "Mcp-Session-Id", "Transfer-Encoding",
};

static bool has_controls(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < ' ' || *at == 0x7f)
            return true;
    return false;
}

int url_parse(const char *url, UrlOrigin *out, Error *err)
{
    bool is_secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!is_secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return fail(err, CODE, "must start with https:// or http://");
    if (has_controls(url) || strchr(url, ' '))
        return fail(err, CODE, "must have no space or line break in it");
    const char *authority = strchr(url, '/') + 2;
    size_t length = strcspn(authority, "/?#");
    if (memchr(authority, '@', length)) {
        fail(err, CODE, "must have no user name or password in it");
        return with_fix(err, "send those in \"headers\": {\"Authorization\": \"Basic ${LOGIN}\"}");
    }
    if (!endpoint_parse(authority, length, &out->host))
        return fail(err, CODE, "has no valid host and port");
    out->host.port = out->host.port ?: is_secure ? PORT_HTTPS : PORT_HTTP;
    out->is_secure = is_secure;
    return 0;
}

bool header_is_name(const char *name)
{
    return name[0] && strspn(name, TOKEN_CHARACTERS) == strlen(name);
}

bool header_is_ours(const char *name)
{
    for (size_t index = 0; index < COUNT(own_headers); index++)
        if (strcasecmp(name, own_headers[index]) == 0)
            return true;
    return false;
}

int header_check_value(const char *value, Error *err)
{
    return has_controls(value) ? fail(err, CODE, "must have no line break or control character")
                               : 0;
}
