/* The listeners that need no capability, and so exist on every backend. */
#include "helper/init/network.h"

#include <netinet/in.h>

#include "os/socket.h"
#include "wire/frame.h"

static int listen_on(const void *address, socklen_t size)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    AUTO_CLOSE int fd = socket_make(family, SOCK_STREAM | SOCKET_NONBLOCK);
    return fd < 0 || bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0 ? -1 : take_fd(&fd);
}

static int listen_on_ipv4(in_addr_t host, int port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {host}};
    return listen_on(&address, sizeof address);
}

int network_hand_over(int link, SocketRole role, int socket)
{
    AUTO_CLOSE int fd = socket;
    return fd < 0 ? -1 : frame_send(link, role, NULL, &fd, 1);
}

static int forward_port(int link, const LoopbackPort *entry)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(entry->port)};
    memcpy(&address.sin6_addr, entry->address, sizeof entry->address);
    in_addr_t last_four;
    memcpy(&last_four, entry->address + 12, sizeof last_four);
    if (IN6_IS_ADDR_V4MAPPED(&address.sin6_addr))
        return network_hand_over(link, SOCKET_LOOPBACK, listen_on_ipv4(last_four, entry->port));
    int fd = listen_on(&address, sizeof address);
    bool no_ipv6 = fd < 0 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL);
    return no_ipv6 ? 0 : network_hand_over(link, SOCKET_LOOPBACK, fd);
}

static int forward_ports(const Buf *setup, int link, Error *err)
{
    LoopbackPort entry;
    for (size_t at = 0; at + sizeof entry <= setup->size; at += sizeof entry) {
        memcpy(&entry, setup->data + at, sizeof entry);
        if (forward_port(link, &entry) < 0)
            return fail_errno_as(err, "network", "listen on port %d inside", entry.port);
    }
    return 0;
}

int network_open_proxy(const Buf *setup, int link, bool own_loopback, Error *err)
{
    struct sockaddr_in address = {0};
    AUTO_CLOSE int proxy = listen_on_ipv4(htonl(INADDR_LOOPBACK), own_loopback ? PROXY_PORT : 0);
    if (proxy < 0 || getsockname(proxy, (void *)&address, &(socklen_t){sizeof address}) < 0)
        return fail_errno_as(err, "network", "open the proxy's port");
    if (own_loopback && forward_ports(setup, link, err) < 0)
        return -1;
    if (network_hand_over(link, SOCKET_PROXY, take_fd(&proxy)) < 0 ||
        frame_send(link, SOCKETS_DONE, NULL, NULL, 0) < 0)
        return fail_errno_as(err, "network", "reach the relay");
    return ntohs(address.sin_port);
}
