/* IP addresses as values. Nothing here touches the network. */
#pragma once

#include <netinet/in.h>

#include "base/util.h"

enum {
    ADDRESS_BITS = 128,
    IPV4_OFFSET_BITS = 96,
};

/* IPv4 is kept as ::ffff:a.b.c.d, so that those two spellings are one value. */
typedef struct {
    uint8_t bytes[16];
} Address;

#define ADDRESS_LOCALHOST ((Address){{[10] = 0xff, 0xff, 127, 0, 0, 1}})
#define ADDRESS_LOCALHOST6 ((Address){{[15] = 1}})

typedef struct {
    char text[INET6_ADDRSTRLEN];
} AddressText;

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

/* Takes the standard forms alone: four decimal numbers, or IPv6 without brackets or zone. */
bool address_parse(const char *text, Address *out);
AddressText address_text(Address address);
bool address_equal(Address a, Address b);
bool address_is_ipv4(Address address);
/* 127.0.0.1 or ::1, and no other loopback address. */
bool address_is_localhost(Address address);

/* The number is in this machine's byte order. */
Address address_from_ipv4(uint32_t number);
uint32_t address_to_ipv4(Address address);
Address address_from_socket(const SocketAddress *socket, int *port);
socklen_t address_to_socket(Address address, int port, SocketAddress *out);

/* Clears all but the first `bits`, which count from the start of the 128. */
Address address_mask(Address address, int bits);
/* A range holds addresses of its own family alone. */
bool address_within(Address address, Address range, int bits);
/* The IPv4 address that a gateway (NAT64, 6to4, Teredo) would deliver to; else the same one. */
Address address_unwrap(Address address);

typedef enum {
    ADDRESS_PUBLIC,
    ADDRESS_LOOPBACK,
    ADDRESS_PRIVATE,
    ADDRESS_LINK_LOCAL,
    ADDRESS_METADATA,
    ADDRESS_RESERVED,
} AddressClass;

/* `bits`, unless NULL, is the length of the narrowest known range that holds the address. */
AddressClass address_class(Address address, int *bits);
const char *address_class_name(AddressClass kind);
