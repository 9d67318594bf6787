#include "http/listen.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "os/socket.h"

static int look_up(const char *where, struct addrinfo **found, Error *err)
{
    const char *colon = strrchr(where, ':');
    const char *port = colon ? colon + 1 : "";
    size_t length = colon ? (size_t)(colon - where) : 0;
    size_t brackets = length >= 2 && where[0] == '[' && where[length - 1] == ']';
    AUTO_FREE char *host = strndup(where + brackets, length - 2 * brackets);
    if (!host)
        return fail_memory(err);
    if (!*host || (!brackets && strchr(host, ':')) || !*port || port[strspn(port, "0123456789")] ||
        strtoul(port, NULL, 10) > UINT16_MAX) {
        fail(err, "usage", "--listen: \"%.100s\" is not ADDR:PORT", where);
        return with_fix(err, "as in 127.0.0.1:8080, [::1]:8080, or 0.0.0.0:8080 for every network");
    }
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int problem = getaddrinfo(same(host, "localhost") ? "127.0.0.1" : host, port, &hints, found);
    return problem ? fail(err, "usage", "--listen: %.100s: %s", host, gai_strerror(problem)) : 0;
}

/* Connections inherit the options: replies leave at once, and a vanished peer is noticed. */
static int open_socket(const struct addrinfo *address)
{
    static const int on = 1;
    AUTO_CLOSE int fd = socket_make(address->ai_family, SOCK_STREAM | SOCKET_NONBLOCK);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

static int describe(Listening *out, Error *err)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[sizeof out->address - 2];
    if (getsockname(out->fd, (struct sockaddr *)&address, &size) < 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, out->port,
                    sizeof out->port, NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return fail_errno(err, "find the socket's address");
    snprintf(out->address, sizeof out->address, strchr(host, ':') ? "[%s]" : "%s", host);
    out->is_loopback = starts_with(host, "127.") || same(host, "::1");
    return 0;
}

int listen_at(const char *where, Listening *out, Error *err)
{
    struct addrinfo *found = NULL;
    if (look_up(where, &found, err) < 0)
        return -1;
    out->fd = open_socket(found);
    if (out->fd < 0)
        fail_errno_as(err, "listen", "listen on %s", where);
    freeaddrinfo(found);
    if (out->fd < 0)
        return with_fix(err, "choose another with --listen; the port 0 stands for any free one");
    return describe(out, err);
}
