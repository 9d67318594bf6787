#include "net/relay/syn.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>

#include "policy/network/address.h"
#include "wire/network.h"

/* glibc 2.28 lacks them. */
#ifndef TCP_REPAIR_ON
#define TCP_REPAIR_ON 1
#define TCP_REPAIR_OFF 0
#endif

enum {
    IP_MAX_HEADER = 60
};

bool syn_receive(int raw, Syn *out)
{
    uint8_t packet[IP_MAX_HEADER + sizeof(struct tcphdr)];
    ssize_t size = recv(raw, packet, sizeof packet, MSG_DONTWAIT);
    struct iphdr ip;
    struct tcphdr tcp;
    if (size < (ssize_t)sizeof ip)
        return false;
    memcpy(&ip, packet, sizeof ip);
    size_t offset = (size_t)ip.ihl * 4;
    if ((size_t)size < offset + sizeof tcp)
        return false;
    memcpy(&tcp, packet + offset, sizeof tcp);
    *out = (Syn){ntohl(ip.daddr), ntohl(tcp.seq), ntohs(tcp.dest), ntohs(tcp.source)};
    return true;
}

static uint16_t tcp_checksum(const struct iphdr *ip, const struct tcphdr *tcp)
{
    uint16_t words[6 + sizeof *tcp / 2] = {[4] = htons(IPPROTO_TCP), htons(sizeof *tcp)};
    memcpy(&words[0], &ip->saddr, sizeof ip->saddr);
    memcpy(&words[2], &ip->daddr, sizeof ip->daddr);
    memcpy(&words[6], tcp, sizeof *tcp);
    uint32_t sum = 0;
    for (size_t at = 0; at < COUNT(words); at++)
        sum += words[at];
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)~sum;
}

void syn_refuse(int raw, const Syn *syn)
{
    /* The kernel fills in the length and the IP header's checksum. */
    struct {
        struct iphdr ip;
        struct tcphdr tcp;
    } reset = {
        {.version = 4, .ihl = 5, .ttl = IPDEFTTL, .protocol = IPPROTO_TCP},
        {.source = htons(syn->port), .dest = htons(syn->caller_port), .doff = 5},
    };
    reset.ip.saddr = htonl(syn->address);
    reset.ip.daddr = htonl(INSIDE_ADDRESS);
    reset.tcp.rst = reset.tcp.ack = 1;
    reset.tcp.ack_seq = htonl(syn->sequence + 1);
    reset.tcp.check = tcp_checksum(&reset.ip, &reset.tcp);

    SocketAddress caller;
    socklen_t size = address_to_socket(address_from_ipv4(INSIDE_ADDRESS), 0, &caller);
    best_effort(sendto(raw, &reset, sizeof reset, MSG_DONTWAIT, &caller.any, size));
}

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value);
}

int syn_answer(const Syn *syn)
{
    SocketAddress called;
    SocketAddress caller;
    socklen_t size = address_to_socket(address_from_ipv4(syn->address), syn->port, &called);
    address_to_socket(address_from_ipv4(INSIDE_ADDRESS), syn->caller_port, &caller);

    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0 ||
        set_option(fd, IPPROTO_IP, IP_TRANSPARENT, 1) < 0)
        return -1;
    /* In repair mode, binding works even where a server inside has this port on all addresses. */
    if (set_option(fd, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_ON) < 0 ||
        bind(fd, &called.any, size) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_OFF) < 0)
        return -1;
    /* And this lets such a server start later. */
    if (set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0)
        return -1;
    return connect(fd, &caller.any, size) < 0 && errno != EINPROGRESS ? -1 : take_fd(&fd);
}
