#include "net/relay/answers.h"

#include <netdb.h>

#include "net/relay/ask.h"
#include "net/relay/dns.h"
#include "net/relay/names.h"
#include "net/relay/records.h"

enum {
    MAX_WAITING = 2048, /* for the host's resolver */
    ANSWER_SECONDS = 10,
    SRV_PORT_AT = 4, /* in such a record's data */
    SRV_TARGET_AT = 6,
};

typedef struct {
    Answers *answers;
    Respond respond;
    void *asker;
    bool is_datagram;
    DnsQuestion asked;
    Endpoint host;

    Waiter waiter;
    Lookup lookup;
    uint8_t *found; /* the host's answer */
    int found_size;
    int problem; /* its h_errno, if that is -1 */
} Question;

/* One is enough, since each is made and sent without a return to the event loop. */
static DnsReply reply;

static void begin_reply(const Question *question)
{
    dns_reply_begin(&reply, &question->asked, question->is_datagram);
}

/* These two free the Question. */
static void send_reply(Question *question, ns_rcode code)
{
    question->respond(question->asker, reply.data, dns_reply_end(&reply, code));
    free(question->found);
    free(question);
}

static void finish(Question *question, ns_rcode code)
{
    begin_reply(question);
    send_reply(question, code);
}

static bool read_name(const char *text, Endpoint *out)
{
    return endpoint_parse_host(text, strlen(text), out) && *out->name;
}

/* Addresses */

/* The stand-in is that of the name which was asked for: a canonical name opens nothing. */
static void give_stand_in(Question *question, const char *canonical)
{
    const char *name = question->asked.name;
    uint32_t address = htonl(names_stand_in(question->answers->hub->names, question->host.name));
    if (question->asked.type != ns_t_a) {
        finish(question, ns_r_noerror);
        return;
    }
    begin_reply(question);
    if (canonical)
        dns_reply_add(&reply, &(DnsRecord){name, ns_t_cname, ANSWER_SECONDS, .name = canonical});
    dns_reply_add(&reply, &(DnsRecord){canonical ?: name, ns_t_a, ANSWER_SECONDS,
                                       (const uint8_t *)&address, sizeof address});
    send_reply(question, address ? ns_r_noerror : ns_r_servfail);
}

/* Of a machine that the sandbox may not reach, it is not told the canonical name either. */
static bool is_reachable(const Hub *hub, const Addresses *addresses)
{
    for (size_t at = 0; at < addresses->count; at++) {
        Endpoint place = endpoint_at(addresses->items[at], 0);
        if (rules_judge_resolved(&hub->rules, &place).kind == VERDICT_ALLOWED)
            return true;
    }
    return false;
}

static void found_addresses(void *context, const Addresses *addresses)
{
    Question *question = context;
    bool unknown = addresses->error == EAI_NONAME || addresses->error == EAI_NODATA;
    bool is_alias = *addresses->canonical && is_reachable(question->answers->hub, addresses);
    question->answers->waiting--;
    if (addresses->count)
        give_stand_in(question, is_alias ? addresses->canonical : NULL);
    else
        finish(question, unknown ? ns_r_nxdomain : ns_r_servfail);
}

/* Such a name may be one that only the proxy can resolve. */
static bool may_go_by_proxy(const Hub *hub, const Endpoint *host)
{
    return upstreams_choose(&hub->upstreams, host, true) ||
           upstreams_choose(&hub->upstreams, host, false);
}

/* The host is asked so that a name which does not exist fails inside as it would outside. */
static void answer_address(Question *question)
{
    Hub *hub = question->answers->hub;
    /* Resolvers give up within seconds, so it is the connection that waits for the owner. */
    bool is_asked_later = ask_covers(hub, &question->host);
    if (!is_asked_later && !hub_permits(hub, &question->host)) {
        finish(question, ns_r_nxdomain);
    } else if (is_asked_later || may_go_by_proxy(hub, &question->host)) {
        give_stand_in(question, NULL);
    } else {
        question->answers->waiting++;
        question->waiter = (Waiter){.found = found_addresses, .context = question};
        names_look_up(hub->names, question->host.name, &question->waiter);
    }
}

/* Records */

/* This takes the host's name servers and options, and goes on by TCP if the answer is long. */
static void ask_host(void *context)
{
    Question *question = context;
    question->found = malloc(NS_MAXMSG);
    if (question->found)
        question->found_size = res_query(question->host.name, ns_c_in, question->asked.type,
                                         question->found, NS_MAXMSG);
    question->problem = question->found_size < 0 ? h_errno : TRY_AGAIN;
}

/*
 * A target is not allowed by being one, or a domain's owner could choose what the sandbox reaches.
 * It is still passed on, so that its refusal names the rule that is missing. But apt asks for the
 * servers of "_http", and without any goes on with the name itself, which is allowed.
 */
static bool is_worth_passing(const Question *question, const DnsRecord *record)
{
    Endpoint target;
    if (record->type != ns_t_srv || !starts_with(question->host.name, "_http"))
        return true;
    if (!read_name(record->name, &target))
        return false;
    target.port = (int)ns_get16(record->bytes + SRV_PORT_AT);
    return rules_judge(&question->answers->hub->rules, &target).kind == VERDICT_ALLOWED;
}

/* Returns false if it is malformed. A name in its data may point into the host's message. */
static bool pass_on(const Question *question, ns_msg *message, int index)
{
    ns_rr found;
    if (ns_parserr(message, ns_s_an, index, &found) < 0)
        return false;
    int type = ns_rr_type(found);
    if (ns_rr_class(found) != ns_c_in || (type != question->asked.type && type != ns_t_cname))
        return true;
    char name[NS_MAXDNAME];
    DnsRecord record = {found.name, type, found.ttl, found.rdata, found.rdlength};
    if (type != ns_t_txt) {
        record.size = type == ns_t_srv ? SRV_TARGET_AT : 0;
        record.name = name;
        if (found.rdlength <= record.size ||
            dn_expand(ns_msg_base(*message), ns_msg_end(*message), found.rdata + record.size, name,
                      sizeof name) < 0)
            return false;
    }
    if (is_worth_passing(question, &record))
        dns_reply_add(&reply, &record);
    return true;
}

/* Only from the answer section. The others hold real addresses, and the domain's name servers. */
static void found_records(void *context)
{
    Question *question = context;
    question->answers->waiting--;
    if (question->problem == NO_DATA || question->problem == HOST_NOT_FOUND) {
        finish(question, question->problem == NO_DATA ? ns_r_noerror : ns_r_nxdomain);
        return;
    }
    ns_msg message;
    bool is_whole = question->found_size > 0 &&
                    ns_initparse(question->found, question->found_size, &message) == 0;
    begin_reply(question);
    for (int index = 0; is_whole && index < ns_msg_count(message, ns_s_an); index++)
        is_whole = pass_on(question, &message, index);
    send_reply(question, is_whole ? ns_r_noerror : ns_r_servfail);
}

static void answer_records(Question *question)
{
    Hub *hub = question->answers->hub;
    Endpoint judged;
    Verdict verdict = rules_judge_records(&hub->rules, &question->host,
                                          question->asked.type == ns_t_srv, &judged);
    if (verdict.kind != VERDICT_ALLOWED) {
        denials_add(&hub->denials, judged.name, verdict_fix(verdict, &judged).text);
        finish(question, ns_r_nxdomain);
        return;
    }
    question->answers->waiting++;
    question->lookup = (Lookup){ask_host, found_records, question};
    lookups_add(question->answers->lookups, &question->lookup);
}

/* Questions */

static void answer(Question *question)
{
    const Rules *rules = &question->answers->hub->rules;
    int type = question->asked.type;
    bool is_name = read_name(question->asked.name, &question->host);
    if (question->asked.class != ns_c_in)
        finish(question, ns_r_refused);
    else if (question->answers->waiting >= MAX_WAITING)
        finish(question, ns_r_servfail);
    else if (is_name && (type == ns_t_a || type == ns_t_aaaa))
        answer_address(question);
    else if (is_name && (type == ns_t_srv || type == ns_t_txt || type == ns_t_cname))
        answer_records(question);
    else if (is_name && (rules_judge(rules, &question->host).kind == VERDICT_ALLOWED ||
                         ask_covers(question->answers->hub, &question->host)))
        give_stand_in(question, NULL);
    else
        finish(question, ns_r_nxdomain);
}

void answers_ask(Answers *answers, const uint8_t *data, size_t size, bool is_datagram,
                 Respond respond, void *asker)
{
    AUTO_FREE Question *question = malloc(sizeof *question);
    if (question)
        *question = (Question){answers, respond, asker, is_datagram};
    if (question && dns_read_question(data, size, &question->asked))
        answer(TAKE(question));
    else
        respond(asker, NULL, 0);
}
