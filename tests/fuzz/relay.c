/*
 * The relay's proxy, name server and packets. Its calls to the network have stand-ins, so that
 * every peer is the other end of a socket pair.
 */
#include "fuzz.h"

#include <netdb.h>
#include <resolv.h>
#include <signal.h>

#include "net/relay/answers.h"
#include "net/relay/connection.h"
#include "net/relay/opening.h"
#include "net/relay/route.h"

#define PUBLIC_ADDRESS "93.184.216.34"

static Hub hub;
static const Buf *server_says;
static int server = -1;

/* One name under the allowed domain leads to a private address, and one to none. */
STAND_IN(void, names_look_up, Names *names UNUSED, const char *name, Waiter *waiter)
{
    INSIST(same(name, "example.com") || ends_with(name, ".example.com"));
    INSIST(!same(name, "denied.example.com"));
    Addresses found = {.count = !starts_with(name, "none."), .error = EAI_NONAME};
    strcpy(found.canonical, starts_with(name, "alias.") ? "example.org" : "");
    address_parse(starts_with(name, "inner.") ? "10.0.0.1" : PUBLIC_ADDRESS, &found.items[0]);
    waiter->found(waiter->context, &found);
}

STAND_IN(int, socket, int family UNUSED, int type UNUSED, int protocol UNUSED)
{
    INSIST(server_says && server < 0);
    return input_socket(server_says, &server);
}

STAND_IN(int, connect, int fd UNUSED, const SocketAddress *peer, socklen_t size UNUSED)
{
    int port;
    INSIST(same(address_text(address_from_socket(peer, &port)).text, PUBLIC_ADDRESS));
    INSIST(port == PORT_HTTP || port == PORT_HTTPS);
    return 0;
}

STAND_IN(void, lookups_add, Lookups *lookups UNUSED, Lookup *lookup)
{
    lookup->run(lookup->context);
    lookup->done(lookup->context);
}

STAND_IN(int, res_query, const char *name, int class UNUSED, int type UNUSED, uint8_t *out,
         int room)
{
    INSIST(same(name, "example.com") || ends_with(name, ".example.com"));
    INSIST(!same(name, "denied.example.com"));
    int size = (int)MIN(server_says->size, (size_t)room);
    memcpy(out, buf_text(server_says), (size_t)size);
    h_errno = HOST_NOT_FOUND;
    return size ?: -1;
}

static void ignore_log(int severity UNUSED, const char *message UNUSED)
{
}

static void wake(void)
{
    Error err;
    if (hub.awake)
        return;
    signal(SIGPIPE, SIG_IGN);
    event_set_log_callback(ignore_log);
    hub = (Hub){.events = event_base_new(), .awake = true, .connection_limit = 1, .syns = -1};
    hub.names = names_new(hub.events, 0);
    INSIST(rules_add(&hub.rules, "example.com", false, &err) == 0);
    INSIST(rules_add(&hub.rules, "*.example.com", false, &err) == 0);
    INSIST(rules_add(&hub.rules, "denied.example.com", true, &err) == 0);
}

static void use_proxy(bool wanted)
{
    const char *variables[] = {"http_proxy=http://me:word@example.com:80",
                               "https_proxy=http://me:word@example.com:80"};
    Error err;
    upstreams_free(&hub.upstreams);
    hub.upstreams = (Upstreams){0};
    INSIST(upstreams_read(&hub.upstreams, &(Strings){variables, wanted ? 2 : 0}, &err) == 0);
}

/* Returns what follows the opening, if that is a CONNECT. */
static size_t check_opening(const char *data, size_t size)
{
    Opening opening = opening_read((Slice){data, size});
    INSIST(opening.state != OPENING_BAD);
    for (size_t i = 0; opening.state == OPENING_READ && i < opening.host_count; i++) {
        names_reveal(hub.names, &opening.hosts[i]);
        INSIST(rules_judge(&hub.rules, &opening.hosts[i]).kind == VERDICT_ALLOWED);
    }
    AUTO_MESSAGE Message head = {0};
    bool is_tunnel = size > 0 && starts_with(data, "CONNECT ") &&
                     message_read_head(&head, HTTP_REQUEST, (Slice){data, size}) == MESSAGE_HEAD;
    return is_tunnel ? size - head.size : 0;
}

/* What a client of the proxy sends, and then what the server does; if it does, it is a proxy. */
TARGET(proxy)
{
    Buf rest = *input;
    AUTO_BUF Buf request = input_part(&rest);
    wake();
    use_proxy(rest.size > 0);
    server_says = &rest;
    AUTO_CLOSE int client = -1;
    route_proxy_client(&hub, input_socket(&request, &client));
    for (int turn = 0; turn < 100 && hub.connection_count > 0; turn++)
        event_base_loop(hub.events, EVLOOP_NONBLOCK);
    if (hub.connection_count > 0)
        connection_close(LIST_FIRST(&hub.connections));

    AUTO_BUF Buf sent = {0};
    if (server >= 0)
        drain_socket(server, &sent);
    size_t tunnelled = check_opening(buf_text(&sent), sent.size);
    if (rest.size > 0)
        check_opening(buf_text(&sent) + sent.size - tunnelled, tunnelled);
    close_fd(&server);
    server_says = NULL;
}

static int send_datagram(const Buf *input, int ends[2])
{
    if (ends[0] < 0)
        INSIST(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    return (int)send(ends[0], input->data, input->size, 0);
}

/* Every address in an answer must stand for an allowed name. */
static void check_answer(void *question, const uint8_t *data, size_t size)
{
    ns_msg answer;
    ns_rr record;
    if (size == 0)
        return;
    INSIST(size <= 4096 && memcmp(data, question, 2) == 0);
    INSIST(ns_initparse(data, (int)size, &answer) == 0 && ns_msg_count(answer, ns_s_ns) == 0);
    for (int index = 0; index < ns_msg_count(answer, ns_s_an); index++) {
        INSIST(ns_parserr(&answer, ns_s_an, index, &record) == 0);
        if (ns_rr_type(record) != ns_t_a)
            continue;
        Endpoint host = endpoint_at(address_from_ipv4((uint32_t)ns_get32(record.rdata)), 0);
        names_reveal(hub.names, &host);
        INSIST(rules_judge(&hub.rules, &host).kind == VERDICT_ALLOWED);
    }
}

/* A question, and then what the host's name server answers. */
TARGET(dns)
{
    Buf rest = *input;
    AUTO_BUF Buf question = input_part(&rest);
    Answers answers = {&hub};
    wake();
    use_proxy(false);
    server_says = &rest;
    answers_ask(&answers, (const uint8_t *)buf_text(&question), question.size, true, check_answer,
                question.data);
    INSIST(answers.waiting == 0);
    server_says = NULL;
}

TARGET(packet)
{
    enum {
        DESTINATION_AT = 16
    };
    static int ends[2] = {-1, -1};
    Syn syn;
    INSIST(send_datagram(input, ends) >= 0);
    if (!syn_receive(ends[1], &syn))
        return;
    const char *tcp = input->data + (input->data[0] & 0xf) * 4;
    uint16_t ports[] = {htons(syn.caller_port), htons(syn.port)};
    INSIST(memcmp(input->data + DESTINATION_AT, &(uint32_t){htonl(syn.address)}, 4) == 0);
    INSIST(memcmp(tcp, ports, sizeof ports) == 0);
}
