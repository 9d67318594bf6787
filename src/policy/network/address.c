#include "policy/network/address.h"

#include <arpa/inet.h>

/* clang-format off */
#define V4(a, b, c, d, bits) {{[10] = 0xff, 0xff, a, b, c, d}}, IPV4_OFFSET_BITS + (bits)
#define V6(bits, ...) {{__VA_ARGS__}}, bits

/* The first match counts. */
static const struct {
    AddressClass kind;
    Address range;
    int bits;
} special[] = {
    {ADDRESS_METADATA, V4(169, 254, 169, 254, 32)},                           /* most clouds */
    {ADDRESS_METADATA, V4(169, 254, 170, 2, 32)},                             /* AWS ECS */
    {ADDRESS_METADATA, V4(169, 254, 170, 23, 32)},                            /* AWS EKS */
    {ADDRESS_METADATA, V4(100, 100, 100, 200, 32)},                           /* Alibaba */
    {ADDRESS_METADATA, V4(168, 63, 129, 16, 32)},                             /* Azure */
    {ADDRESS_METADATA, V4(192, 0, 0, 192, 32)},                               /* Oracle */
    {ADDRESS_METADATA, V6(128, 0xfd, 0x00, 0x0e, 0xc2, [14] = 0x02, 0x54)},   /* AWS */
    {ADDRESS_METADATA, V6(128, 0xfd, 0x00, 0x0e, 0xc2, [15] = 0x23)},         /* AWS EKS */
    {ADDRESS_METADATA, V6(128, 0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54)},   /* Google */
    {ADDRESS_LOOPBACK, V4(127, 0, 0, 0, 8)},
    {ADDRESS_LOOPBACK, V6(128, [15] = 1)},
    {ADDRESS_PRIVATE, V4(10, 0, 0, 0, 8)},
    {ADDRESS_PRIVATE, V4(172, 16, 0, 0, 12)},
    {ADDRESS_PRIVATE, V4(192, 168, 0, 0, 16)},
    {ADDRESS_PRIVATE, V4(100, 64, 0, 0, 10)},                                 /* carriers, VPNs */
    {ADDRESS_PRIVATE, V6(7, 0xfc)},
    {ADDRESS_PRIVATE, V6(10, 0xfe, 0xc0)},
    {ADDRESS_PRIVATE, V6(48, 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01)},            /* a site's NAT64 */
    {ADDRESS_LINK_LOCAL, V4(169, 254, 0, 0, 16)},
    {ADDRESS_LINK_LOCAL, V6(10, 0xfe, 0x80)},
    {ADDRESS_RESERVED, V4(0, 0, 0, 0, 8)},      /* a connection to 0.0.0.0 or :: goes to loopback */
    {ADDRESS_RESERVED, V6(128, 0)},
    {ADDRESS_RESERVED, V4(192, 0, 0, 0, 24)},
    {ADDRESS_RESERVED, V4(224, 0, 0, 0, 3)},    /* multicast and above */
    {ADDRESS_RESERVED, V6(8, 0xff)},
};

/* IPv6 ranges that carry an IPv4 address, and where in them it is. */
static const struct {
    Address range;
    int bits;
    int offset;
    uint32_t flipped;
} wrappers[] = {
    {V6(96, 0), 12},                                /* IPv4-compatible */
    {V6(96, [8] = 0xff, 0xff), 12},                 /* IPv4-translated */
    {V6(96, 0x00, 0x64, 0xff, 0x9b), 12},           /* NAT64 */
    {V6(16, 0x20, 0x02), 2},                        /* 6to4 */
    {V6(32, 0x20, 0x01), 12, UINT32_MAX},           /* Teredo */
};
/* clang-format on */

static uint32_t number_at(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return ntohl(number);
}

Address address_from_ipv4(uint32_t number)
{
    return (Address){{[10] = 0xff, 0xff, number >> 24, number >> 16, number >> 8, number}};
}

uint32_t address_to_ipv4(Address address)
{
    return number_at(address.bytes + 12);
}

bool address_equal(Address a, Address b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

bool address_is_ipv4(Address address)
{
    return address_equal(address, address_from_ipv4(address_to_ipv4(address)));
}

bool address_is_localhost(Address address)
{
    return address_equal(address, ADDRESS_LOCALHOST) || address_equal(address, ADDRESS_LOCALHOST6);
}

bool address_parse(const char *text, Address *out)
{
    *out = address_from_ipv4(0);
    return inet_pton(AF_INET, text, out->bytes + 12) == 1 ||
           inet_pton(AF_INET6, text, out->bytes) == 1;
}

AddressText address_text(Address address)
{
    AddressText out;
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address.bytes + 12, out.text, sizeof out.text);
    else
        inet_ntop(AF_INET6, address.bytes, out.text, sizeof out.text);
    return out;
}

Address address_from_socket(const SocketAddress *socket, int *port)
{
    if (socket->any.sa_family == AF_INET) {
        *port = ntohs(socket->v4.sin_port);
        return address_from_ipv4(ntohl(socket->v4.sin_addr.s_addr));
    }
    Address address;
    memcpy(address.bytes, &socket->v6.sin6_addr, sizeof address.bytes);
    *port = ntohs(socket->v6.sin6_port);
    return address;
}

socklen_t address_to_socket(Address address, int port, SocketAddress *out)
{
    memset(out, 0, sizeof *out);
    if (address_is_ipv4(address)) {
        out->v4.sin_family = AF_INET;
        out->v4.sin_port = htons(port);
        out->v4.sin_addr.s_addr = htonl(address_to_ipv4(address));
        return sizeof out->v4;
    }
    out->v6.sin6_family = AF_INET6;
    out->v6.sin6_port = htons(port);
    memcpy(&out->v6.sin6_addr, address.bytes, sizeof address.bytes);
    return sizeof out->v6;
}

Address address_mask(Address address, int bits)
{
    for (size_t at = 0; at < sizeof address.bytes; at++, bits -= 8)
        if (bits < 8)
            address.bytes[at] &= bits > 0 ? 0xff00 >> bits : 0;
    return address;
}

bool address_within(Address address, Address range, int bits)
{
    return address_is_ipv4(address) == address_is_ipv4(range) &&
           address_equal(address_mask(address, bits), range);
}

Address address_unwrap(Address address)
{
    /* :: and ::1 lie in the IPv4-compatible range, and are not of it. */
    if (address_within(address, (Address){0}, ADDRESS_BITS - 1))
        return address;
    for (size_t at = 0; at < COUNT(wrappers); at++)
        if (address_within(address, wrappers[at].range, wrappers[at].bits))
            return address_from_ipv4(number_at(address.bytes + wrappers[at].offset) ^
                                     wrappers[at].flipped);
    return address;
}

AddressClass address_class(Address address, int *bits)
{
    Address plain = address_unwrap(address);
    for (size_t at = 0; at < COUNT(special); at++) {
        if (!address_within(plain, special[at].range, special[at].bits))
            continue;
        if (bits)
            *bits = address_equal(plain, address) ? special[at].bits : ADDRESS_BITS;
        return special[at].kind;
    }
    if (bits)
        *bits = 0;
    return ADDRESS_PUBLIC;
}

const char *address_class_name(AddressClass kind)
{
    static const char *const names[] = {
        [ADDRESS_PUBLIC] = "public",           [ADDRESS_LOOPBACK] = "loopback",
        [ADDRESS_PRIVATE] = "private",         [ADDRESS_LINK_LOCAL] = "link-local",
        [ADDRESS_METADATA] = "cloud metadata", [ADDRESS_RESERVED] = "reserved",
    };
    return names[kind];
}
