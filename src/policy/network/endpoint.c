#include "policy/network/endpoint.h"

#include <arpa/inet.h>
#include <stdio.h>

enum {
    LABEL_MAX_LENGTH = 63
};

int decimal_parse(const char *text, size_t size, int most)
{
    int64_t number = 0;
    for (size_t at = 0; at < size; at++) {
        number = number * 10 + (text[at] - '0');
        if (text[at] < '0' || text[at] > '9' || number > most)
            return -1;
    }
    return size ? (int)number : -1;
}

/* `numeric`: the last label is all digits, as in a mistyped address and in no domain. */
static bool has_good_labels(const char *name, bool *numeric)
{
    for (;;) {
        size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (length == 0 || length > LABEL_MAX_LENGTH)
            return false;
        *numeric = strspn(name, "0123456789") == length;
        if (name[length] != '.')
            return name[length] == '\0';
        name += length + 1;
    }
}

bool endpoint_parse_host(const char *text, size_t size, Endpoint *out)
{
    bool bracketed = size > 2 && text[0] == '[' && text[size - 1] == ']';
    if (bracketed)
        text++, size -= 2;
    else if (size > 0 && text[size - 1] == '.')
        size--;
    if (size == 0 || size > HOST_MAX_LENGTH || memchr(text, '\0', size))
        return false;

    /* Not tolower: the application's locale may be Turkish. */
    Endpoint found = {0};
    for (size_t at = 0; at < size; at++)
        found.name[at] = (char)(text[at] >= 'A' && text[at] <= 'Z' ? text[at] | 0x20 : text[at]);

    Address address;
    if (address_parse(found.name, &address)) {
        *out = endpoint_at(address, 0);
        return true;
    }
    bool numeric;
    struct in_addr ancient;
    if (bracketed || !has_good_labels(found.name, &numeric))
        return false;
    if (inet_aton(found.name, &ancient))
        found = endpoint_at(address_from_ipv4(ntohl(ancient.s_addr)), 0);
    else if (numeric)
        return false;
    *out = found;
    return true;
}

bool endpoint_parse(const char *text, size_t size, Endpoint *out)
{
    if (endpoint_parse_host(text, size, out))
        return true;
    size_t start = size;
    while (start > 0 && text[start - 1] != ':')
        start--;
    int port = decimal_parse(text + start, size - start, PORT_MAX);
    if (start < 2 || port < 1 || (text[0] != '[' && memchr(text, ':', start - 1)))
        return false;
    if (!endpoint_parse_host(text, start - 1, out))
        return false;
    out->port = port;
    return true;
}

EndpointText endpoint_text(const Endpoint *endpoint)
{
    EndpointText out;
    AddressText address = address_text(endpoint->address);
    const char *host = *endpoint->name ? endpoint->name : address.text;
    if (!endpoint->port)
        snprintf(out.text, sizeof out.text, "%s", host);
    else if (strchr(host, ':'))
        snprintf(out.text, sizeof out.text, "[%s]:%d", host, endpoint->port);
    else
        snprintf(out.text, sizeof out.text, "%s:%d", host, endpoint->port);
    return out;
}

bool endpoint_is_loopback(const Endpoint *endpoint)
{
    return *endpoint->name ? same(endpoint->name, "localhost")
                           : address_class(endpoint->address, NULL) == ADDRESS_LOOPBACK;
}

bool name_is_under(const char *name, const char *domain)
{
    size_t length = strlen(name);
    size_t tail = strlen(domain);
    return length > tail && name[length - tail - 1] == '.' && same(name + length - tail, domain);
}
