#include "cli/learn/dials.h"

#include <arpa/nameser.h>
#include <netdb.h>
#include <stdio.h>

#include "cli/cli.h"
#include "os/listener.h"
#include "policy/network/network.h"
#include "policy/network/upstream.h"
#include "policy/network/verdict.h"

enum {
    DNS_PORT = 53
};

void dials_free(Dials *dials)
{
    vec_free(&dials->readers);
    vec_free(&dials->answers);
    vec_free(&dials->dialled);
    vec_free(&dials->own_ports);
}

bool dials_may_watch(const Dials *dials, int fd)
{
    for (size_t i = 0; i < MIN(dials->watched_count, MAX_WATCHED); i++)
        if (dials->watched[i].channel.fd == fd)
            return true;
    return false;
}

Peer dials_peer(const Dials *dials, Channel channel)
{
    for (size_t i = 0; channel.inode && i < MIN(dials->watched_count, MAX_WATCHED); i++)
        if (dials->watched[i].channel.inode == channel.inode)
            return dials->watched[i].peer;
    return PEER_OTHER;
}

static Address address_from_bytes(const void *bytes, size_t size)
{
    Address address = ADDRESS_LOCALHOST;
    memcpy(address.bytes + sizeof address.bytes - size, bytes, size);
    return address;
}

static bool is_address_size(size_t size)
{
    return size == sizeof(struct in_addr) || size == sizeof(struct in6_addr);
}

/* Every address is credited to the name that was asked for, whatever aliases lie between. */
void dials_note_answer(Dials *dials, const uint8_t *message, size_t size)
{
    ns_msg parsed;
    ns_rr record;
    Endpoint known;
    if (ns_initparse(message, (int)size, &parsed) < 0 ||
        ns_parserr(&parsed, ns_s_qd, 0, &record) < 0 ||
        !endpoint_parse_host(record.name, strlen(record.name), &known) || !*known.name)
        return;
    for (int i = 0; ns_parserr(&parsed, ns_s_an, i, &record) == 0; i++) {
        if ((record.type != ns_t_a && record.type != ns_t_aaaa) ||
            !is_address_size(record.rdlength))
            continue;
        known.address = address_from_bytes(record.rdata, record.rdlength);
        vec_push(&dials->answers, known);
    }
}

static void name_from_hosts_file(Endpoint *peer)
{
    Endpoint named = {0};
    sethostent(false);
    for (const struct hostent *entry; !*peer->name && (entry = gethostent());)
        if (entry->h_addr_list[0] && is_address_size((size_t)entry->h_length) &&
            address_equal(address_from_bytes(entry->h_addr_list[0], (size_t)entry->h_length),
                          peer->address) &&
            endpoint_parse_host(entry->h_name, strlen(entry->h_name), &named))
            memcpy(peer->name, named.name, sizeof peer->name);
    endhostent();
}

static void find_name(const Dials *dials, Endpoint *peer)
{
    vec_each (answer, &dials->answers)
        if (address_equal(answer->address, peer->address))
            memcpy(peer->name, answer->name, sizeof peer->name);
    if (!*peer->name && address_class(peer->address, NULL) != ADDRESS_LOOPBACK)
        name_from_hosts_file(peer);
}

static bool read_proxy(size_t index, Endpoint *proxy)
{
    const char *url = getenv(proxy_names[index]) ?: "";
    const char *host = strrchr(url, '@') ?: strstr(url, "//") ?: url;
    host += strspn(host, "@/");
    return endpoint_parse(host, strcspn(host, "/"), proxy);
}

/*
 * The relay goes through the caller's proxy by itself, so the rule is for what lies behind it. A
 * peer without a port is only a name.
 */
static bool is_proxy(const Endpoint *peer)
{
    for (size_t i = 0; i < PROXY_NAMES_EXCEPTIONS; i++) {
        Endpoint proxy;
        if (!read_proxy(i, &proxy) || (peer->port && peer->port != (proxy.port ?: PORT_HTTP)))
            continue;
        if ((endpoint_is_loopback(&proxy) && address_is_localhost(peer->address)) ||
            (*proxy.name ? same(proxy.name, peer->name)
                         : address_equal(proxy.address, peer->address)))
            return true;
    }
    return false;
}

static void add_dialled(Dials *dials, const Endpoint *peer)
{
    vec_each (known, &dials->dialled)
        if (known->port == peer->port && same(known->name, peer->name) &&
            address_equal(known->address, peer->address))
            return;
    vec_push(&dials->dialled, *peer);
}

static bool is_own_port(const Dials *dials, int port)
{
    vec_each (own, &dials->own_ports)
        if (*own == port)
            return true;
    return false;
}

void dials_note_peer(Dials *dials, Channel channel, const SocketAddress *address, int type)
{
    Endpoint peer = {0};
    peer.address = address_from_socket(address, &peer.port);
    /* libc connects datagram sockets merely to sort addresses, and the relay carries none. */
    if (peer.port == 0 || (type != SOCK_STREAM && peer.port != DNS_PORT))
        return;
    if (address_equal(peer.address, address_from_ipv4(0)) ||
        address_equal(peer.address, (Address){0}))
        peer.address = ADDRESS_LOCALHOST;
    find_name(dials, &peer);
    Peer role = peer.port == DNS_PORT ? PEER_NAME_SERVER
                : is_proxy(&peer)     ? PEER_PROXY
                                      : PEER_OTHER;
    if (role != PEER_OTHER)
        dials->watched[dials->watched_count++ % MAX_WATCHED] = (Watched){channel, role};
    else if (!address_is_localhost(peer.address) ||
             (!is_own_port(dials, peer.port) && host_listens_on(peer.port)))
        add_dialled(dials, &peer);
}

void dials_note_server(Dials *dials, const SocketAddress *address)
{
    int port;
    address_from_socket(address, &port);
    vec_push(&dials->own_ports, port);
}

void dials_note_request(Dials *dials, const char *text)
{
    char host[sizeof(EndpointText)];
    Endpoint peer;
    if ((sscanf(text, "CONNECT %255s", host) == 1 ||
         sscanf(text, "%*[A-Z] http://%255[^/? ]", host) == 1) &&
        endpoint_parse(host, strlen(host), &peer)) {
        peer.port = peer.port ?: PORT_HTTP;
        add_dialled(dials, &peer);
    }
}

static int allow(Rules *rules, Policy *policy, Endpoint peer, Error *err)
{
    Verdict verdict = rules_judge(rules, &peer);
    if (verdict.kind == VERDICT_DENIED)
        print_note("the command dialled %s, which %s refuses", endpoint_text(&peer).text,
                   verdict_reason(verdict, &peer).text);
    if (verdict.kind != VERDICT_UNLISTED)
        return 0;
    if ((peer.port == PORT_HTTP || peer.port == PORT_HTTPS) && !endpoint_is_loopback(&peer))
        peer.port = 0;
    EndpointText rule = endpoint_text(&peer);
    if (!*peer.name && address_class(peer.address, NULL) == ADDRESS_METADATA)
        print_note("warning: the policy allows %s, a cloud's metadata service, which hands out "
                   "credentials",
                   rule.text);
    return rules_add(rules, rule.text, false, err) < 0
               ? -1
               : policy_add(policy, OPT_ALLOW_HOST, rule.text, NULL, NULL, err);
}

static int allow_host_port(Policy *policy, int port, Error *err)
{
    char number[8];
    snprintf(number, sizeof number, "%d", port);
    policy_each (given, policy, OPT_HOST_PORT)
        if (same(given->text, number))
            return 0;
    return policy_add(policy, OPT_HOST_PORT, number, NULL, NULL, err);
}

static int allow_dialled(Rules *rules, Policy *policy, const Endpoint *peer, Error *err)
{
    if (!*peer->name && address_is_localhost(peer->address))
        return allow_host_port(policy, peer->port, err);
    Endpoint named = *peer;
    named.address = *peer->name ? (Address){0} : peer->address;
    if (allow(rules, policy, named, err) < 0)
        return -1;
    /* A name that leads to a private address needs a rule for that too. */
    bool is_private = !address_equal(peer->address, (Address){0}) &&
                      address_class(peer->address, NULL) != ADDRESS_PUBLIC;
    return is_private ? allow(rules, policy, endpoint_at(peer->address, peer->port), err) : 0;
}

/* A name that was only looked up would not resolve inside without a rule. */
static int allow_looked_up(Rules *rules, Policy *policy, Endpoint answer, Error *err)
{
    char own[HOST_MAX_LENGTH + 1] = "";
    best_effort(gethostname(own, sizeof own - 1));
    answer.address = (Address){0};
    if (same(answer.name, own) || is_proxy(&answer))
        return 0;
    return allow(rules, policy, answer, err);
}

int dials_propose(const Dials *dials, Policy *policy, Error *err)
{
    AUTO_RULES Rules rules = {0};
    if (network_is_host(policy))
        return 0;
    if (rules_add_policy(&rules, policy, err) < 0)
        return -1;
    vec_each (peer, &dials->dialled)
        if (allow_dialled(&rules, policy, peer, err) < 0)
            return -1;
    vec_each (answer, &dials->answers)
        if (allow_looked_up(&rules, policy, *answer, err) < 0)
            return -1;
    return dials->dialled.failed || dials->answers.failed ? fail_memory(err) : 0;
}
