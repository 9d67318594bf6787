#include "net/relay/entrance.h"

#include "net/loopback.h"
#include "net/relay/broker.h"
#include "net/relay/resolver.h"
#include "net/relay/route.h"
#include "os/socket.h"

enum {
    SYNS_AT_ONCE = 256,
    REST_MS = 100,
};

typedef struct Entrance {
    LIST_ENTRY(Entrance) link;
    Hub *hub;
    SocketRole role;
    Endpoint place; /* where a connection through it leads */
    struct event event;
} Entrance;

static bool is_host_port(const Hub *hub, const Endpoint *place)
{
    vec_each (port, &hub->host_ports)
        if (*port == place->port)
            return address_is_localhost(place->address);
    return false;
}

static void admit(Entrance *entrance, int client)
{
    Hub *hub = entrance->hub;
    if (entrance->role == SOCKET_PROXY)
        route_proxy_client(hub, client);
    else if (entrance->role == SOCKET_PUBLISHED)
        route_inwards(hub, client, entrance->place.port);
    else if (is_host_port(hub, &entrance->place))
        route_host_port(hub, client, entrance->place.port);
    else
        route_by_rules(hub, client, &entrance->place);
}

static void resume(int fd UNUSED, short what UNUSED, void *hub)
{
    Entrance *entrance;
    LIST_FOREACH (entrance, &((Hub *)hub)->entrances, link)
        if (entrance->role != SOCKET_RESOLVER)
            event_add(&entrance->event, NULL);
}

static void accept_clients(Entrance *entrance, int listener)
{
    for (int count = 0; count < SOMAXCONN; count++) {
        int client = socket_accept(listener, SOCKET_NONBLOCK);
        if (client < 0)
            break;
        admit(entrance, client);
    }
    /* The listener stays readable when there is no descriptor to be had. */
    struct timeval rest = timeval_from_ms(REST_MS);
    if ((errno == EMFILE || errno == ENFILE) &&
        event_base_once(entrance->hub->events, -1, EV_TIMEOUT, resume, entrance->hub, &rest) == 0)
        event_del(&entrance->event);
}

static void stirred(int socket, short what UNUSED, void *context)
{
    Entrance *entrance = context;
    Hub *hub = entrance->hub;
    Syn syn;
    hub_wake(hub);
    if (entrance->role == SOCKET_RESOLVER) {
        event_del(&entrance->event);
        if (resolver_start(hub, socket) < 0)
            _exit(EXIT_FAILURE);
    } else if (entrance->role == SOCKET_SYNS) {
        for (int count = 0; count < SYNS_AT_ONCE && syn_receive(socket, &syn); count++)
            route_syn(hub, &syn);
    } else {
        accept_clients(entrance, socket);
    }
}

int entrance_add(Hub *hub, SocketRole role, int socket, int port)
{
    AUTO_CLOSE int fd = socket;
    AUTO_FREE Entrance *entrance = calloc(1, sizeof *entrance);
    if (!entrance || fd < 0)
        return -1;
    *entrance = (Entrance){.hub = hub, .role = role, .place.port = port};
    if (role == SOCKET_LOOPBACK && loopback_place(fd, &entrance->place) < 0)
        return -1;
    event_assign(&entrance->event, hub->events, fd, EV_READ | EV_PERSIST, stirred, entrance);
    if (event_add(&entrance->event, NULL) < 0)
        return -1;
    if (role == SOCKET_SYNS)
        hub->syns = fd;
    LIST_INSERT_HEAD(&hub->entrances, entrance, link);
    entrance = NULL;
    fd = -1;
    return 0;
}

static int open_loopback_port(Hub *hub, const Rule *rule, Error *err)
{
    size_t count = 0;
    Entrance *entrance;
    LIST_FOREACH (entrance, &hub->entrances, link) {
        if (entrance->role == SOCKET_LOOPBACK && loopback_serves(&entrance->place, rule))
            return 0;
        if (entrance->role == SOCKET_PUBLISHED && entrance->place.port == rule->port)
            return fail(err, "network", "port %d inside is published", rule->port);
        count += entrance->role == SOCKET_LOOPBACK;
    }
    if (count >= MAX_LOOPBACK_PORTS)
        return fail(err, "network", "too many ports are forwarded");

    SocketAddress address;
    socklen_t size = address_to_socket(rule->range, rule->port, &address);
    AUTO_CLOSE int fd = broker_socket(hub->broker, address.any.sa_family);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &address.any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        entrance_add(hub, SOCKET_LOOPBACK, take_fd(&fd), 0) == 0)
        return 0;
    bool no_ipv6 = errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL;
    return no_ipv6 ? 0 : fail_errno(err, "listen on %s inside", rule_text(rule).text);
}

static bool is_needed(const Entrance *entrance, const Rules *rules)
{
    return entrance->role != SOCKET_LOOPBACK || is_host_port(entrance->hub, &entrance->place) ||
           loopback_is_wanted(&entrance->place, rules);
}

int entrances_follow_rules(Hub *hub, const Rules *rules, Error *err)
{
    /* Without a broker, such a port is reached through the proxy until the next start. */
    vec_each (rule, &rules->allow)
        if (hub->broker >= 0 && rule_is_loopback_port(rule) &&
            open_loopback_port(hub, rule, err) < 0)
            return -1;

    for (Entrance *next, *entrance = LIST_FIRST(&hub->entrances); entrance; entrance = next) {
        next = LIST_NEXT(entrance, link);
        if (is_needed(entrance, rules))
            continue;
        event_del(&entrance->event);
        close(event_get_fd(&entrance->event));
        LIST_REMOVE(entrance, link);
        free(entrance);
    }
    return 0;
}
