#include "net/relay/resolver.h"

#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <netdb.h>

#include "net/relay/names.h"

enum {
    MAX_QUESTIONS = 2048, /* that wait for the host's resolver */
    ANSWER_SECONDS = 10,
};

typedef struct {
    Hub *hub;
    size_t waiting;
} Resolver;

typedef struct {
    Resolver *resolver;
    struct evdns_server_request *request;
    Endpoint host;
    Waiter waiter;
} Question;

/* Any other kind of record, IPv6 included, is answered as "the name has none". */
static void give_stand_in(Hub *hub, struct evdns_server_request *request, const Endpoint *host)
{
    const struct evdns_server_question *asked = request->questions[0];
    uint32_t address = htonl(names_stand_in(hub->names, host->name));
    bool failed = asked->type == EVDNS_TYPE_A &&
                  (!address || evdns_server_request_add_a_reply(request, asked->name, 1, &address,
                                                                ANSWER_SECONDS) < 0);
    evdns_server_request_respond(request, failed ? DNS_ERR_SERVERFAILED : DNS_ERR_NONE);
}

static void found(void *context, const Addresses *addresses)
{
    AUTO_FREE Question *question = context;
    bool unknown = addresses->error == EAI_NONAME || addresses->error == EAI_NODATA;
    question->resolver->waiting--;
    if (addresses->count)
        give_stand_in(question->resolver->hub, question->request, &question->host);
    else
        evdns_server_request_respond(question->request,
                                     unknown ? DNS_ERR_NOTEXIST : DNS_ERR_SERVERFAILED);
}

/* So that a name which does not exist fails inside as it would outside. */
static void ask_host(Resolver *resolver, struct evdns_server_request *request, const Endpoint *host)
{
    Question *question = resolver->waiting < MAX_QUESTIONS ? malloc(sizeof *question) : NULL;
    if (!question) {
        evdns_server_request_respond(request, DNS_ERR_SERVERFAILED);
        return;
    }
    *question = (Question){resolver, request, *host, {.found = found, .context = question}};
    resolver->waiting++;
    names_look_up(resolver->hub->names, host->name, &question->waiter);
}

/* Such a name may be one that only the proxy can resolve. */
static bool may_go_by_proxy(const Hub *hub, const Endpoint *host)
{
    return upstreams_choose(&hub->upstreams, host, true) ||
           upstreams_choose(&hub->upstreams, host, false);
}

/* There is no route to any other sender, and libevent piles up the answers that it cannot send. */
static bool comes_from_loopback(struct evdns_server_request *request)
{
    SocketAddress sender = {0};
    int port;
    return evdns_server_request_get_requesting_addr(request, &sender.any, sizeof sender) > 0 &&
           address_class(address_from_socket(&sender, &port), NULL) == ADDRESS_LOOPBACK;
}

static void hear(struct evdns_server_request *request, void *context)
{
    Resolver *resolver = context;
    Hub *hub = resolver->hub;
    /* Without this flag, some resolvers take an empty answer for a broken server. */
    evdns_server_request_set_flags(request, EVDNS_FLAGS_AA);
    /* No resolver asks several at once, and an answer would have to repeat them all. */
    if (request->nquestions != 1 || !comes_from_loopback(request)) {
        evdns_server_request_drop(request);
        return;
    }
    const struct evdns_server_question *asked = request->questions[0];
    bool for_address = asked->type == EVDNS_TYPE_A || asked->type == EVDNS_TYPE_AAAA;
    Endpoint host;
    bool allowed = endpoint_parse_host(asked->name, strlen(asked->name), &host) && *host.name &&
                   (for_address ? hub_permits(hub, &host)
                                : rules_judge(&hub->rules, &host).kind == VERDICT_ALLOWED);
    if (!allowed)
        evdns_server_request_respond(request, DNS_ERR_NOTEXIST);
    else if (!for_address || may_go_by_proxy(hub, &host))
        give_stand_in(hub, request, &host);
    else
        ask_host(resolver, request, &host);
}

int resolver_start(Hub *hub, int socket)
{
    Resolver *resolver = calloc(1, sizeof *resolver);
    if (!resolver)
        return -1;
    resolver->hub = hub;
    return evdns_add_server_port_with_base(hub->events, socket, 0, hear, resolver) ? 0 : -1;
}
