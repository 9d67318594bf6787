#include "policy/network/upstream.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

const char *const proxy_names[PROXY_NAME_COUNT] = {
    [PROXY_NAMES_PLAIN] = "http_proxy",    "HTTP_PROXY",
    [PROXY_NAMES_TUNNEL] = "https_proxy",  "HTTPS_PROXY",
    [PROXY_NAMES_FALLBACK] = "all_proxy",  "ALL_PROXY",
    [PROXY_NAMES_EXCEPTIONS] = "no_proxy", "NO_PROXY",
};

static bool has_name(const char *entry, const char *name)
{
    return starts_with(entry, name) && entry[strlen(name)] == '=';
}

void upstreams_select(const char *const *environment, Strings *out)
{
    for (; *environment; environment++)
        for (size_t at = 0; at < COUNT(proxy_names); at++)
            if (has_name(*environment, proxy_names[at]))
                vec_push(out, *environment);
}

/* The first value that is not empty, or NULL. The lower-case name wins, as it does for curl. */
static const char *find_value(const Strings *variables, size_t pair, const char **name)
{
    for (size_t at = pair; at <= pair + 1; at++) {
        *name = proxy_names[at];
        vec_each (entry, variables)
            if (has_name(*entry, *name) && (*entry)[strlen(*name) + 1])
                return *entry + strlen(*name) + 1;
    }
    return NULL;
}

static const char *basic_authorization(Arena *arena, const char *user, size_t size)
{
    AUTO_BUF Buf decoded = {0};
    for (size_t at = 0; at < size; at++) {
        char byte = user[at];
        if (byte == '%' && at + 2 < size && isxdigit((unsigned char)user[at + 1]) &&
            isxdigit((unsigned char)user[at + 2])) {
            byte = (char)strtol((char[]){user[at + 1], user[at + 2], '\0'}, NULL, 16);
            at += 2;
        }
        buf_putc(&decoded, byte);
    }
    if (!memchr(user, ':', size))
        buf_putc(&decoded, ':');
    AUTO_BUF Buf encoded = {0};
    base64_add(&encoded, decoded.data, decoded.size);
    arena->failed |= decoded.failed || encoded.failed;
    return arena_printf(arena, "Proxy-Authorization: Basic %s\r\n", buf_text(&encoded));
}

static bool parse_url(Arena *arena, const char *url, Upstream *out)
{
    if (strncasecmp(url, "http://", strlen("http://")) == 0)
        url += strlen("http://");
    if (strstr(url, "://"))
        return false;
    const char *user_end = strrchr(url, '@');
    const char *host = user_end ? user_end + 1 : url;
    if (!endpoint_parse(host, strcspn(host, "/"), &out->server))
        return false;
    out->server.port = out->server.port ?: PORT_HTTP;
    out->authorization = user_end ? basic_authorization(arena, url, user_end - url) : "";
    return true;
}

static int read_upstream(Arena *arena, const Strings *variables, size_t pair, Upstream *out,
                         Error *err)
{
    const char *name;
    const char *url = find_value(variables, pair, &name);
    if (!url)
        url = find_value(variables, PROXY_NAMES_FALLBACK, &name);
    if (!url || parse_url(arena, url, out))
        return 0;
    /* The value stays out of the message: it may hold a password. */
    fail(err, "policy", "allowed hosts cannot be reached through the proxy in %s", name);
    return with_fix(err, "set %s to http://[USER:PASSWORD@]HOST:PORT, or unset it", name);
}

static void add_exception(Upstreams *upstreams, const char *text)
{
    Rule rule = {.name = ""};
    Error ignored; /* other programs skip what they do not understand, such as <local> */
    text += text[0] == '.';
    if (same(text, "*") || rule_parse(&upstreams->arena, text, true, &rule, &ignored) == 0)
        vec_push(&upstreams->exceptions, rule);
}

int upstreams_read(Upstreams *upstreams, const Strings *variables, Error *err)
{
    Arena *arena = &upstreams->arena;
    if (read_upstream(arena, variables, PROXY_NAMES_PLAIN, &upstreams->plain, err) < 0 ||
        read_upstream(arena, variables, PROXY_NAMES_TUNNEL, &upstreams->tunnel, err) < 0)
        return -1;

    const char *name;
    const char *list = find_value(variables, PROXY_NAMES_EXCEPTIONS, &name) ?: "";
    while (*(list += strspn(list, ", \t"))) {
        size_t length = strcspn(list, ", \t");
        add_exception(upstreams, arena_slice(arena, list, length));
        list += length;
    }
    return arena->failed || upstreams->exceptions.failed ? fail_memory(err) : 0;
}

void upstreams_free(Upstreams *upstreams)
{
    vec_free(&upstreams->exceptions);
    arena_free(&upstreams->arena);
}

/* In NO_PROXY a domain stands for itself and all under it, however it is written. */
static bool is_excepted(const Rule *rule, const Endpoint *target)
{
    if (rule->port > 0 && rule->port != target->port)
        return false;
    if (!rule->name)
        return rule_covers_host(rule, target);
    return !*rule->name || same(target->name, rule->name) ||
           name_is_under(target->name, rule->name);
}

const Upstream *upstreams_choose(const Upstreams *upstreams, const Endpoint *target, bool plain)
{
    const Upstream *upstream = plain ? &upstreams->plain : &upstreams->tunnel;
    if (!upstream->server.port || endpoint_is_loopback(target))
        return NULL;
    vec_each (rule, &upstreams->exceptions)
        if (is_excepted(rule, target))
            return NULL;
    return upstream;
}
