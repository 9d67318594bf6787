#include "http/access.h"

#include <arpa/inet.h>
#include <strings.h>

enum {
    MAX_HOST = 256
};

static bool is_among(const Strings *list, const char *text)
{
    vec_each (entry, list)
        if (strcasecmp(*entry, text) == 0)
            return true;
    return false;
}

/* Leaves out the port, and the brackets of an IPv6 address. */
static bool take_name(const char *host, char name[MAX_HOST])
{
    bool is_bracketed = *host == '[';
    host += is_bracketed;
    size_t length = strcspn(host, is_bracketed ? "]" : ":");
    if (length >= MAX_HOST || (is_bracketed && host[length] != ']'))
        return false;
    memcpy(name, host, length);
    name[length] = '\0';
    const char *rest = host + length + is_bracketed;
    return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
}

/* Rebinding needs a name, so any address will do where others than loopback lead here. */
static bool is_own_address(const Site *site, const char *name)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, name, &four) == 1)
        return !site->is_loopback || ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, name, &six) == 1 &&
           (!site->is_loopback || IN6_IS_ADDR_LOOPBACK(&six));
}

int access_check_host(const Site *site, const char *host, Error *err)
{
    char name[MAX_HOST];
    if (take_name(host, name) && (is_own_address(site, name) || !strcasecmp(name, "localhost") ||
                                  is_among(&site->settings.names, name)))
        return 0;
    fail(err, "forbidden", "this server does not answer to the Host %.100s", host);
    return with_fix(err, "start it with --server-name NAME");
}

bool access_names_origin(const Site *site, const char *origin)
{
    return origin && is_among(&site->settings.origins, origin);
}

static bool is_same_origin(const char *origin, const char *host)
{
    const char *authority = starts_with(origin, "http://")    ? origin + strlen("http://")
                            : starts_with(origin, "https://") ? origin + strlen("https://")
                                                              : NULL;
    return authority && strcasecmp(authority, host) == 0;
}

int access_check_origin(const Site *site, const char *origin, const char *host, Error *err)
{
    if (!origin || is_same_origin(origin, host) || access_names_origin(site, origin))
        return 0;
    fail(err, "forbidden", "this server takes no requests from the Origin %.100s", origin);
    return with_fix(err, "start it with --allow-origin ORIGIN");
}
