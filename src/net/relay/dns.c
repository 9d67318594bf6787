#include "net/relay/dns.h"

enum {
    LARGE_DATAGRAM = 4096,
    EDNS_SIZE = 1 + NS_RRFIXEDSZ, /* of a record without options */
};

bool dns_read_question(const uint8_t *data, size_t size, DnsQuestion *out)
{
    ns_msg message;
    ns_rr record;
    if (ns_initparse(data, (int)size, &message) < 0 || ns_msg_count(message, ns_s_qd) != 1 ||
        ns_parserr(&message, ns_s_qd, 0, &record) < 0)
        return false;
    *out = (DnsQuestion){.type = ns_rr_type(record), .class = ns_rr_class(record)};
    memcpy(&out->header, data, sizeof out->header);
    memcpy(out->name, record.name, strlen(record.name));
    if (ns_parserr(&message, ns_s_ar, 0, &record) == 0 && ns_rr_type(record) == ns_t_opt)
        out->offered = MAX((size_t)ns_rr_class(record), NS_PACKETSZ);
    return !out->header.qr && out->header.opcode == ns_o_query;
}

static void put_bytes(DnsReply *reply, const void *data, size_t size)
{
    reply->header.tc |= size > (size_t)(reply->end - reply->at);
    if (!reply->header.tc && size > 0)
        reply->at = mempcpy(reply->at, data, size);
}

static void put_number(DnsReply *reply, size_t number)
{
    put_bytes(reply, &(uint16_t){htons((uint16_t)number)}, NS_INT16SZ);
}

static void put_name(DnsReply *reply, const char *name, bool may_compress)
{
    int size = dn_comp(name, reply->at, (int)(reply->end - reply->at),
                       may_compress ? reply->names : NULL, reply->names + COUNT(reply->names));
    reply->header.tc |= size < 0;
    reply->at += MAX(size, 0);
}

void dns_reply_begin(DnsReply *reply, const DnsQuestion *question, bool is_datagram)
{
    size_t room = is_datagram ? MIN(question->offered ?: NS_PACKETSZ, LARGE_DATAGRAM) : NS_MAXMSG;
    reply->question = question;
    /* Without "aa" and "ra", some resolvers take an empty answer for a broken server. */
    reply->header = (HEADER){.id = question->header.id, .qr = 1, .aa = 1, .ra = 1};
    reply->header.rd = question->header.rd;
    reply->header.qdcount = htons(1);
    reply->at = reply->data + NS_HFIXEDSZ;
    reply->end = reply->data + room - (question->offered ? EDNS_SIZE : 0);
    reply->names[0] = reply->data;
    reply->names[1] = NULL;
    put_name(reply, question->name, true);
    put_number(reply, question->type);
    put_number(reply, question->class);
    reply->first_record = reply->at;
}

static void put_record(DnsReply *reply, const DnsRecord *record, int class)
{
    put_name(reply, record->owner, true);
    put_number(reply, record->type);
    put_number(reply, class);
    put_bytes(reply, &(uint32_t){htonl(record->seconds)}, NS_INT32SZ);
    put_number(reply, 0);
    uint8_t *start = reply->at;
    put_bytes(reply, record->bytes, record->size);
    if (record->name)
        put_name(reply, record->name, record->type == ns_t_cname); /* RFC 3597, section 4 */
    if (!reply->header.tc)
        ns_put16((unsigned)(reply->at - start), start - NS_INT16SZ);
}

void dns_reply_add(DnsReply *reply, const DnsRecord *record)
{
    if (!reply->header.tc)
        put_record(reply, record, ns_c_in);
    reply->header.ancount = htons(ntohs(reply->header.ancount) + 1);
}

size_t dns_reply_end(DnsReply *reply, ns_rcode code)
{
    HEADER header = reply->header;
    header.rcode = code;
    if (header.tc || code != ns_r_noerror) {
        reply->at = reply->first_record;
        header.ancount = 0;
    }
    if (reply->question->offered) {
        reply->header.tc = 0;
        reply->end += EDNS_SIZE;
        put_record(reply, &(DnsRecord){"", ns_t_opt}, LARGE_DATAGRAM);
        header.arcount = htons(1);
    }
    memcpy(reply->data, &header, sizeof header);
    return (size_t)(reply->at - reply->data);
}
