#include "policy/network/rule.h"

#include <stdio.h>
#include <strings.h>

#define SPACES " \t\r\n"

/* A pasted web address gets both web ports, since one usually redirects to the other. */
static const struct {
    const char *name;
    int port;
} schemes[] = {
    {"http", 0},          {"https", 0},    {"ws", 0},       {"wss", 0},         {"git+https", 0},
    {"git+http", 0},      {"ssh", 22},     {"git+ssh", 22}, {"sftp", 22},       {"git", 9418},
    {"postgresql", 5432}, {"mysql", 3306}, {"redis", 6379}, {"postgres", 5432}, {"rediss", 6379},
    {"mongodb", 27017},   {"amqp", 5672},  {"amqps", 5671},
};

/* A rule's text, cut up in place. Any part but the host may be NULL. */
typedef struct {
    char *scheme;
    char *host;
    char *bits;
    char *port;
} Parts;

/* Ends the text at the first of those characters, and returns what follows it. */
static char *cut(char *text, const char *separators)
{
    char *at = strpbrk(text, separators);
    if (at)
        *at++ = '\0';
    return at;
}

static void split_port(char *text, Parts *parts)
{
    char *colon = strrchr(text, ':');
    if (colon && (colon == strchr(text, ':') || colon[-1] == ']'))
        parts->port = cut(colon, ":");
    parts->host = text;
}

static Parts split(char *text)
{
    Parts parts = {0};
    char *mark = strstr(text, "://");
    if (mark && mark == strpbrk(text, ":/?#@")) {
        *mark = '\0';
        parts.scheme = text;
        text = mark + strlen("://");
    }
    char *path = cut(text, "/?#");
    char *user_end = strrchr(text, '@');
    split_port(user_end ? user_end + 1 : text, &parts);

    Endpoint host;
    if (parts.scheme)
        return parts;
    if (user_end && (!parts.port || decimal_parse(parts.port, strlen(parts.port), PORT_MAX) < 0)) {
        parts.scheme = "ssh";
        parts.port = NULL;
    } else if (path && endpoint_parse_host(parts.host, strlen(parts.host), &host) && !*host.name) {
        parts.port = cut(path, ":") ?: parts.port;
        parts.bits = path;
    }
    return parts;
}

static int read_port(const Parts *parts, bool denies, int *port, Error *err)
{
    *port = 0;
    if (parts->port && same(parts->port, "*")) {
        *port = PORT_ANY;
    } else if (parts->port) {
        *port = decimal_parse(parts->port, strlen(parts->port), PORT_MAX);
        if (*port < 1)
            return fail(err, "policy", "the port must be a number from 1 to %d, or *", PORT_MAX);
    } else if (parts->scheme && !denies) {
        for (size_t at = 0; at < COUNT(schemes); at++)
            if (strcasecmp(parts->scheme, schemes[at].name) == 0) {
                *port = schemes[at].port;
                return 0;
            }
        fail(err, "policy", "the port of a %.20s address is not known", parts->scheme);
        return with_fix(err, "write HOST:PORT");
    }
    return 0;
}

static int refuse_host(const char *host, Error *err)
{
    fail(err, "policy", "this is not a host name or an address");
    for (const char *at = host; *at; at++)
        if (*at & 0x80)
            return with_fix(err, "write the name in ASCII; an international one starts with xn--");
    if (strchr(host, '*'))
        return with_fix(err, "a * may only stand alone or first, as in '*.example.com'");
    if (strpbrk(host, ",;" SPACES))
        return with_fix(err, "give the option once for each host");
    if (host[0] == '.')
        return with_fix(err, "for the subdomains, write '*%.100s'", host);
    return with_fix(err, "write it like example.com, example.com:22, '*.example.com' or "
                         "192.0.2.0/24:5432");
}

static int read_range(const Parts *parts, Rule *rule, Error *err)
{
    /* 010.0.0.1 is 8.0.0.1, and 8080 an address too: more likely a slip than what was meant. */
    AddressText plain = address_text(rule->range);
    bool dotted = !strchr(parts->host, ':');
    if (dotted && !starts_with(parts->host, plain.text)) {
        fail(err, "policy", "this would be read as the address %s", plain.text);
        return with_fix(err, "write an address as four decimal numbers; for a port of this "
                             "machine, use --host-port");
    }
    int offset = dotted ? IPV4_OFFSET_BITS : 0;
    int most = ADDRESS_BITS - offset;
    int bits = parts->bits ? decimal_parse(parts->bits, strlen(parts->bits), most) : most;
    if (bits < 0)
        return fail(err, "policy", "the length after / must be a number from 0 to %d", most);
    rule->bits = offset + bits;

    Rule whole = *rule;
    whole.range = address_mask(rule->range, rule->bits);
    if (address_equal(whole.range, rule->range))
        return 0;
    fail(err, "policy", "the range does not start at this address");
    return with_fix(err, "write %s for the range, or %s alone", rule_text(&whole).text, plain.text);
}

static Parts split_copy(Arena *scratch, const char *text)
{
    text += strspn(text, SPACES);
    size_t length = strlen(text);
    while (length > 0 && strchr(SPACES, text[length - 1]))
        length--;
    char *copy = (char *)arena_slice(scratch, text, length);
    return scratch->failed ? (Parts){0} : split(copy);
}

static int read_rule(Arena *arena, const Parts *parts, bool denies, Rule *rule, Error *err)
{
    if (same(parts->host, "*")) {
        rule->name = "";
        return read_port(parts, denies, &rule->port, err);
    }
    rule->subdomains = starts_with(parts->host, "*.");
    const char *text = parts->host + (rule->subdomains ? strlen("*.") : 0);
    Endpoint host;
    if (!endpoint_parse_host(text, strlen(text), &host) || (rule->subdomains && !*host.name))
        return refuse_host(parts->host, err);
    if (read_port(parts, denies, &rule->port, err) < 0)
        return -1;
    if (*host.name) {
        rule->name = arena_copy(arena, host.name);
        return arena->failed ? fail_memory(err) : 0;
    }
    rule->range = host.address;
    return read_range(parts, rule, err);
}

/* A message shows a URL without its user, password and query. */
static int name_the_text(const char *text, Error *err)
{
    const char *user_end = strrchr(text, '@');
    const char *shown = user_end ? user_end + 1 : text;
    return with_context(err, "%.*s", (int)MIN(strcspn(shown, "?"), 100), shown);
}

int rule_parse(Arena *arena, const char *text, bool denies, Rule *out, Error *err)
{
    AUTO_ARENA Arena scratch = {0};
    Parts parts = split_copy(&scratch, text);
    Rule rule = {0};
    if (!parts.host)
        return fail_memory(err);
    if (read_rule(arena, &parts, denies, &rule, err) < 0)
        return name_the_text(text, err);
    *out = rule;
    return 0;
}

static bool is_plain_web(const char *scheme)
{
    return strcasecmp(scheme, "http") == 0 || strcasecmp(scheme, "git+http") == 0 ||
           strcasecmp(scheme, "ws") == 0;
}

int rule_parse_endpoint(const char *text, Endpoint *out, Error *err)
{
    AUTO_ARENA Arena scratch = {0};
    Parts parts = split_copy(&scratch, text);
    if (!parts.host)
        return fail_memory(err);
    if (parts.bits || !endpoint_parse_host(parts.host, strlen(parts.host), out)) {
        fail(err, "policy", "this is not one host name or address");
        return name_the_text(text, err);
    }
    if (read_port(&parts, false, &out->port, err) < 0)
        return name_the_text(text, err);
    if (!out->port && parts.scheme)
        out->port = is_plain_web(parts.scheme) ? PORT_HTTP : PORT_HTTPS;
    out->port = MAX(out->port, 0);
    return 0;
}

EndpointText rule_text(const Rule *rule)
{
    char bits[16] = "";
    char port[16] = "";
    bool v6 = !rule->name && !address_is_ipv4(rule->range);
    if (!rule->name && rule->bits < ADDRESS_BITS)
        snprintf(bits, sizeof bits, "/%d", rule->bits - (v6 ? 0 : IPV4_OFFSET_BITS));
    if (rule->port == PORT_ANY)
        snprintf(port, sizeof port, ":*");
    else if (rule->port)
        snprintf(port, sizeof port, ":%d", rule->port);

    EndpointText out;
    AddressText address = address_text(rule->range);
    bool bracketed = v6 && rule->port;
    const char *host = !rule->name ? address.text : *rule->name ? rule->name : "*";
    snprintf(out.text, sizeof out.text, "%s%s%s%s%s%s", rule->subdomains ? "*." : "",
             bracketed ? "[" : "", host, bracketed ? "]" : "", bits, port);
    return out;
}

bool rule_covers_host(const Rule *rule, const Endpoint *endpoint)
{
    if (!rule->name)
        return !*endpoint->name && address_within(endpoint->address, rule->range, rule->bits);
    return rule->subdomains ? name_is_under(endpoint->name, rule->name)
                            : !*rule->name || same(endpoint->name, rule->name);
}

bool rule_allows_port(const Rule *rule, int port)
{
    return !port || rule->port == PORT_ANY || (rule->port ? rule->port == port : port_is_web(port));
}

bool rule_denies(const Rule *rule, const Endpoint *target)
{
    if (rule->port > 0 && rule->port != target->port)
        return false;
    Endpoint unwrapped = *target;
    unwrapped.address = address_unwrap(target->address);
    return rule_covers_host(rule, target) || rule_covers_host(rule, &unwrapped);
}

bool rule_is_within(const Rule *rule, const Rule *wider)
{
    if (wider->name && !*wider->name)
        return true;
    if (!rule->name || !wider->name)
        return !rule->name && !wider->name && rule->bits >= wider->bits &&
               address_within(rule->range, wider->range, wider->bits);
    return same(rule->name, wider->name)
               ? rule->subdomains == wider->subdomains
               : wider->subdomains && name_is_under(rule->name, wider->name);
}

bool rule_is_loopback_port(const Rule *rule)
{
    return !rule->name && rule->bits == ADDRESS_BITS && rule->port > 0 &&
           address_class(rule->range, NULL) == ADDRESS_LOOPBACK &&
           address_equal(address_unwrap(rule->range), rule->range);
}

bool rule_is_localhost(const Rule *rule)
{
    return rule->name && !rule->subdomains && same(rule->name, "localhost");
}

int rule_take_localhost(Rule *rule, bool denies, Error *err)
{
    if (!rule_is_localhost(rule))
        return 0;
    if (rule->port <= 0 && !denies) {
        fail(err, "policy", "localhost needs a port, which then appears inside");
        return with_fix(err, "write it like localhost:8080");
    }
    *rule = (Rule){.range = ADDRESS_LOCALHOST, .bits = ADDRESS_BITS, .port = rule->port};
    return 0;
}
