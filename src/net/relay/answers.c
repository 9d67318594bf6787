#include "net/relay/answers.h"

#include <ldns/ldns.h>
#include <netdb.h>
#include <resolv.h>

#include "net/relay/names.h"
#include "net/relay/records.h"

enum {
    MAX_WAITING = 2048, /* for the host's resolver */
    ANSWER_SECONDS = 10,
    SMALL_DATAGRAM = 512, /* unless the asker names a size, by EDNS */
    LARGE_DATAGRAM = 4096,
    SRV_PORT = 2, /* among the fields of such a record */
    SRV_TARGET = 3,
};

typedef struct {
    Answers *answers;
    Respond respond;
    void *asker;
    ldns_pkt *reply;
    size_t room;
    ldns_rr_type type;
    Endpoint host;

    Waiter waiter;
    Lookup lookup;
    ldns_pkt *found; /* the host's answer */
    int problem;     /* or h_errno */
} Question;

static void packet_release(ldns_pkt **packet)
{
    ldns_pkt_free(*packet);
}

static bool read_name(const ldns_rdf *name, Endpoint *out)
{
    AUTO_FREE char *text = name ? ldns_rdf2str(name) : NULL;
    return text && endpoint_parse_host(text, strlen(text), out) && *out->name;
}

/* The reply */

/* Frees the Question. What does not fit is left out as a whole, and the asker comes back by TCP. */
static void finish(Question *question, ldns_pkt_rcode code)
{
    ldns_pkt *reply = question->reply;
    AUTO_FREE uint8_t *data = NULL;
    size_t size = 0;
    ldns_pkt_set_rcode(reply, (uint8_t)code);
    ldns_status status = ldns_pkt2wire(&data, reply, &size);
    if (status == LDNS_STATUS_OK && size > question->room) {
        free(TAKE(data));
        ldns_rr_list_deep_free(ldns_pkt_answer(reply));
        ldns_pkt_set_answer(reply, NULL);
        ldns_pkt_set_ancount(reply, 0);
        ldns_pkt_set_tc(reply, true);
        status = ldns_pkt2wire(&data, reply, &size);
    }
    question->respond(question->asker, data, status == LDNS_STATUS_OK ? size : 0);
    ldns_pkt_free(reply);
    ldns_pkt_free(question->found);
    free(question);
}

/* These two take their last argument, which may be NULL. */
static bool add_record(ldns_pkt *reply, ldns_pkt_section section, ldns_rr *record)
{
    if (record && ldns_pkt_push_rr(reply, section, record))
        return true;
    ldns_rr_free(record);
    return false;
}

static bool add_answer(ldns_pkt *reply, const ldns_rdf *owner, ldns_rr_type type, ldns_rdf *data)
{
    ldns_rr *record = data ? ldns_rr_new() : NULL;
    if (!record || !ldns_rr_push_rdf(record, data)) {
        ldns_rdf_deep_free(data);
        ldns_rr_free(record);
        return false;
    }
    ldns_rr_set_owner(record, ldns_rdf_clone(owner));
    ldns_rr_set_type(record, type);
    ldns_rr_set_ttl(record, ANSWER_SECONDS);
    return add_record(reply, LDNS_SECTION_ANSWER, record);
}

/* Addresses */

/* The stand-in is that of the name which was asked for: a canonical name opens nothing. */
static void give_stand_in(Question *question, const char *canonical)
{
    ldns_pkt *reply = question->reply;
    const ldns_rdf *owner = ldns_rr_owner(ldns_rr_list_rr(ldns_pkt_question(reply), 0));
    uint32_t address = names_stand_in(question->answers->hub->names, question->host.name);
    bool is_whole = true;
    if (question->type == LDNS_RR_TYPE_A && canonical) {
        ldns_rdf *target = ldns_dname_new_frm_str(canonical);
        is_whole = add_answer(reply, owner, LDNS_RR_TYPE_CNAME, target);
        owner = target;
    }
    if (question->type == LDNS_RR_TYPE_A)
        is_whole = is_whole && address &&
                   add_answer(reply, owner, LDNS_RR_TYPE_A,
                              ldns_native2rdf_int32(LDNS_RDF_TYPE_A, address));
    finish(question, is_whole ? LDNS_RCODE_NOERROR : LDNS_RCODE_SERVFAIL);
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
        finish(question, unknown ? LDNS_RCODE_NXDOMAIN : LDNS_RCODE_SERVFAIL);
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
    if (!hub_permits(hub, &question->host)) {
        finish(question, LDNS_RCODE_NXDOMAIN);
    } else if (may_go_by_proxy(hub, &question->host)) {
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
    AUTO_FREE uint8_t *data = malloc(LDNS_MAX_PACKETLEN);
    int size = data ? res_query(question->host.name, LDNS_RR_CLASS_IN, (int)question->type, data,
                                LDNS_MAX_PACKETLEN)
                    : 0;
    question->problem = size < 0 ? h_errno : TRY_AGAIN;
    if (size > 0)
        ldns_wire2pkt(&question->found, data, (size_t)MIN(size, LDNS_MAX_PACKETLEN));
}

/*
 * A target is not allowed by being one, or a domain's owner could choose what the sandbox reaches.
 * It is still passed on, so that its refusal names the rule that is missing. But apt asks for the
 * servers of "_http", and without any goes on with the name itself, which is allowed.
 */
static bool is_worth_passing(const Question *question, const ldns_rr *record)
{
    ldns_rr_type type = ldns_rr_get_type(record);
    if (ldns_rr_get_class(record) != LDNS_RR_CLASS_IN ||
        (type != question->type && type != LDNS_RR_TYPE_CNAME))
        return false;
    if (type != LDNS_RR_TYPE_SRV || !starts_with(question->host.name, "_http"))
        return true;
    Endpoint target;
    if (!read_name(ldns_rr_rdf(record, SRV_TARGET), &target))
        return false;
    target.port = ldns_rdf2native_int16(ldns_rr_rdf(record, SRV_PORT));
    return rules_judge(&question->answers->hub->rules, &target).kind == VERDICT_ALLOWED;
}

/* Only from the answer section. The others hold real addresses, and the domain's name servers. */
static void found_records(void *context)
{
    Question *question = context;
    const ldns_rr_list *records = question->found ? ldns_pkt_answer(question->found) : NULL;
    bool is_whole = question->found || question->problem == NO_DATA;
    for (size_t at = 0; is_whole && at < ldns_rr_list_rr_count(records); at++) {
        const ldns_rr *record = ldns_rr_list_rr(records, at);
        if (is_worth_passing(question, record))
            is_whole = add_record(question->reply, LDNS_SECTION_ANSWER, ldns_rr_clone(record));
    }
    question->answers->waiting--;
    finish(question, is_whole                              ? LDNS_RCODE_NOERROR
                     : question->problem == HOST_NOT_FOUND ? LDNS_RCODE_NXDOMAIN
                                                           : LDNS_RCODE_SERVFAIL);
}

static void answer_records(Question *question)
{
    Hub *hub = question->answers->hub;
    Endpoint judged;
    Verdict verdict = rules_judge_records(&hub->rules, &question->host,
                                          question->type == LDNS_RR_TYPE_SRV, &judged);
    if (verdict.kind != VERDICT_ALLOWED) {
        denials_add(&hub->denials, judged.name, verdict_fix(verdict, &judged).text);
        finish(question, LDNS_RCODE_NXDOMAIN);
        return;
    }
    question->answers->waiting++;
    question->lookup = (Lookup){ask_host, found_records, question};
    lookups_add(question->answers->lookups, &question->lookup);
}

/* Questions */

static void answer(Question *question, const ldns_rr *asked)
{
    const Rules *rules = &question->answers->hub->rules;
    ldns_rr_type type = question->type = ldns_rr_get_type(asked);
    bool is_name = read_name(ldns_rr_owner(asked), &question->host);
    if (ldns_rr_get_class(asked) != LDNS_RR_CLASS_IN)
        finish(question, LDNS_RCODE_REFUSED);
    else if (question->answers->waiting >= MAX_WAITING)
        finish(question, LDNS_RCODE_SERVFAIL);
    else if (is_name && (type == LDNS_RR_TYPE_A || type == LDNS_RR_TYPE_AAAA))
        answer_address(question);
    else if (is_name &&
             (type == LDNS_RR_TYPE_SRV || type == LDNS_RR_TYPE_TXT || type == LDNS_RR_TYPE_CNAME))
        answer_records(question);
    else if (is_name && rules_judge(rules, &question->host).kind == VERDICT_ALLOWED)
        give_stand_in(question, NULL);
    else
        finish(question, LDNS_RCODE_NXDOMAIN);
}

/* NULL for what is no question. No resolver asks several at once. */
static ldns_pkt *begin_reply(const ldns_pkt *query)
{
    const ldns_rr_list *asked = ldns_pkt_question(query);
    if (ldns_pkt_qr(query) || ldns_pkt_get_opcode(query) != LDNS_PACKET_QUERY ||
        ldns_rr_list_rr_count(asked) != 1)
        return NULL;
    CLEANUP(packet_release) ldns_pkt *reply = ldns_pkt_new();
    if (!reply ||
        !add_record(reply, LDNS_SECTION_QUESTION, ldns_rr_clone(ldns_rr_list_rr(asked, 0))))
        return NULL;
    ldns_pkt_set_id(reply, ldns_pkt_id(query));
    ldns_pkt_set_qr(reply, true);
    ldns_pkt_set_rd(reply, ldns_pkt_rd(query));
    /* Without these two, some resolvers take an empty answer for a broken server. */
    ldns_pkt_set_aa(reply, true);
    ldns_pkt_set_ra(reply, true);
    if (ldns_pkt_edns(query))
        ldns_pkt_set_edns_udp_size(reply, LARGE_DATAGRAM);
    return TAKE(reply);
}

void answers_ask(Answers *answers, const uint8_t *data, size_t size, bool is_datagram,
                 Respond respond, void *asker)
{
    CLEANUP(packet_release) ldns_pkt *query = NULL;
    CLEANUP(packet_release)
    ldns_pkt *reply =
        ldns_wire2pkt(&query, data, size) == LDNS_STATUS_OK ? begin_reply(query) : NULL;
    Question *question = reply ? malloc(sizeof *question) : NULL;
    if (!question) {
        respond(asker, NULL, 0);
        return;
    }
    size_t offered = MIN(MAX(ldns_pkt_edns_udp_size(query), SMALL_DATAGRAM), LARGE_DATAGRAM);
    *question = (Question){answers, respond, asker, TAKE(reply),
                           .room = is_datagram ? offered : LDNS_MAX_PACKETLEN};
    answer(question, ldns_rr_list_rr(ldns_pkt_question(query), 0));
}
