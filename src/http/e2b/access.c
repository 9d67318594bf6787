#include "http/e2b/access.h"

#include <microhttpd.h>
#include <sha2.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"
#include "http/e2b/live.h"

enum {
    PORT_ENVD = 49983,
    PORT_CELLS = 49999,
};

static const char *const token_headers[] = {"X-API-Key", "X-Access-Token",
                                            "E2B-Traffic-Access-Token"};

/* Where it goes */

/* Returns what follows the number, or NULL if it is no port. */
static const char *take_port(const char *text, int *port)
{
    size_t digits = strspn(text, "0123456789");
    long number = digits <= 5 ? strtol(text, NULL, 10) : 0;
    *port = (int)number;
    return digits > 0 && number > 0 && number <= UINT16_MAX ? text + digits : NULL;
}

static bool take_host(const char *host, E2bAddress *address)
{
    const char *rest = take_port(host, &address->port);
    size_t length = RANDOM_HEX_SIZE - 1;
    if (!rest || *rest++ != '-' || strspn(rest, "0123456789abcdef") != length ||
        rest[length] != '.')
        return false;
    memcpy(address->sandbox, rest, length);
    address->domain = rest + length + 1;
    return true;
}

/* A bad port is left as 0, which nothing answers on. */
static bool take_headers(const HttpCall *call, E2bAddress *address)
{
    const char *sandbox = call_header(call, "E2b-Sandbox-Id");
    const char *port = call_header(call, "E2b-Sandbox-Port");
    snprintf(address->sandbox, sizeof address->sandbox, "%s", sandbox ?: "");
    address->port = PORT_ENVD;
    const char *rest = port ? take_port(port, &address->port) : "";
    if (!rest || *rest)
        address->port = 0;
    return sandbox;
}

/*
 * The Host comes first. A page from one sandbox can set headers, and its browser may add the
 * server's token by itself; with the headers first, it could reach every other sandbox.
 */
Api e2b_identify(const HttpCall *call, const char *path, E2bAddress *address)
{
    if (take_host(call_header(call, "Host") ?: "", address) || take_headers(call, address))
        return address->port == PORT_ENVD    ? API_E2B_ENVD
               : address->port == PORT_CELLS ? API_E2B_CELLS
                                             : API_E2B_PORT;
    if (same(path, "/files") && call_query(call, "signature"))
        return API_E2B_ENVD;
    /* The key marks the routes that we do not serve, so that those are refused in E2B's form. */
    const char *key = call_header(call, "X-API-Key") ?: "";
    bool is_theirs = starts_with(path, "/sandboxes") || starts_with(path, "/v2/sandboxes") ||
                     (*key && token_matches(&call_site(call)->token, key, strlen(key)));
    return is_theirs ? API_E2B : API_OWN;
}

/* Tokens */

static void hash_text(SHA2_CTX *hash, const char *text)
{
    SHA256Update(hash, (const uint8_t *)text, strlen(text));
}

/* Half of the hash is left out, so nobody can extend it. */
HttpToken sandbox_token(const Site *site, const char *sandbox, SandboxTokenKind kind)
{
    SHA2_CTX hash;
    char hex[SHA256_DIGEST_STRING_LENGTH];
    SHA256Init(&hash);
    SHA256Update(&hash, (const uint8_t *)site->token.text, sizeof site->token.text);
    hash_text(&hash, kind == TOKEN_ACCESS ? "access:" : "traffic:");
    hash_text(&hash, sandbox);
    HttpToken token = {0};
    memcpy(token.text, SHA256End(&hash, hex), RANDOM_HEX_SIZE - 1);
    return token;
}

static bool header_holds(const HttpField *header, const HttpToken *token)
{
    if (!header->value)
        return false;
    if (strcasecmp(header->name, "Authorization") == 0)
        return token_is_in(token, header->value);
    for (size_t i = 0; i < COUNT(token_headers); i++)
        if (strcasecmp(header->name, token_headers[i]) == 0)
            return token_matches(token, header->value, strlen(header->value));
    return false;
}

static bool shows(const HttpCall *call, HttpToken token)
{
    vec_each (header, call_headers(call))
        if (header_holds(header, &token))
            return true;
    return false;
}

bool header_has_token(const HttpCall *call, const HttpField *header)
{
    const Site *site = call_site(call);
    HttpToken access = sandbox_token(site, call_address(call)->sandbox, TOKEN_ACCESS);
    HttpToken traffic = sandbox_token(site, call_address(call)->sandbox, TOKEN_TRAFFIC);
    return header_holds(header, &site->token) || header_holds(header, &access) ||
           header_holds(header, &traffic);
}

/* Signed URLs: "v1_" and the base64 of SHA256("PATH:read|write:USER:ACCESS_TOKEN[:EXPIRY]"). */

typedef struct {
    const Site *site;
    SHA2_CTX start; /* of the hash, up to the token */
    const char *expiry;
    const char *signature;
} Signed;

static bool is_signed_by(const char *sandbox, void *context)
{
    const Signed *url = context;
    SHA2_CTX hash = url->start;
    HttpToken token = sandbox_token(url->site, sandbox, TOKEN_ACCESS);
    hash_text(&hash, token.text);
    hash_text(&hash, *url->expiry ? ":" : "");
    hash_text(&hash, url->expiry);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256Final(digest, &hash);
    AUTO_BUF Buf encoded = {0};
    base64_add(&encoded, digest, sizeof digest);
    HttpToken expected = {0};
    snprintf(expected.text, sizeof expected.text, "v1_%.43s", buf_text(&encoded));
    return !encoded.failed && token_matches(&expected, url->signature, strlen(url->signature));
}

static const char *decoded_query(const HttpCall *call, const char *name, Arena *arena)
{
    const char *text = arena_copy(arena, call_query(call, name) ?: "");
    if (*text)
        MHD_http_unescape((char *)text);
    return text;
}

static bool has_signature(const HttpCall *call, E2bAddress *address)
{
    AUTO_ARENA Arena arena = {0};
    Signed url = {call_site(call), .expiry = decoded_query(call, "signature_expiration", &arena),
                  .signature = decoded_query(call, "signature", &arena)};
    if (*url.expiry && (url.expiry[strspn(url.expiry, "0123456789")] || strlen(url.expiry) > 18 ||
                        strtoll(url.expiry, NULL, 10) < time(NULL)))
        return false;
    const char *path = decoded_query(call, "path", &arena);
    const char *user = decoded_query(call, "username", &arena);
    /* A colon in the user's name would let one signed text stand for another path. */
    if (strchr(user, ':'))
        return false;
    SHA256Init(&url.start);
    hash_text(&url.start, arena_printf(&arena, "%s:%s:%s:", path,
                                       same(call_method(call), "GET") ? "read" : "write", user));
    if (arena.failed)
        return false;
    return *address->sandbox ? is_signed_by(address->sandbox, &url)
                             : live_search(url.site, is_signed_by, &url, address->sandbox);
}

bool e2b_has_token(const HttpCall *call, Api api, const char *path, E2bAddress *address)
{
    const Site *site = call_site(call);
    if (api == API_E2B_ENVD && same(path, "/files") && call_query(call, "signature") &&
        has_signature(call, address))
        return true;
    if (shows(call, site->token))
        return true;
    if (api == API_E2B || !*address->sandbox)
        return false;
    bool is_traffic =
        api == API_E2B_PORT || (api == API_E2B_CELLS && starts_with(path, "/contexts"));
    return shows(call, sandbox_token(site, address->sandbox, TOKEN_ACCESS)) ||
           (is_traffic && shows(call, sandbox_token(site, address->sandbox, TOKEN_TRAFFIC)));
}
