/* DNS messages, through the C library's resolver, which parses them and packs their names. */
#pragma once

#include <resolv.h>

#include "base/util.h"

typedef struct {
    HEADER header;
    char name[NS_MAXDNAME];
    int type;
    int class;
    size_t offered; /* the size of datagram that the asker names by EDNS, or 0 */
} DnsQuestion;

/* Its data is the bytes and then the name; either may be missing. */
typedef struct {
    const char *owner;
    int type;
    uint32_t seconds;
    const uint8_t *bytes;
    size_t size;
    const char *name;
} DnsRecord;

typedef struct {
    const DnsQuestion *question;
    HEADER header;
    uint8_t data[NS_MAXMSG];
    uint8_t *at;
    uint8_t *first_record;
    uint8_t *end;
    uint8_t *names[32]; /* for dn_comp */
} DnsReply;

/* False for anything but a query with one question. No resolver asks several at once. */
bool dns_read_question(const uint8_t *data, size_t size, DnsQuestion *out);

void dns_reply_begin(DnsReply *reply, const DnsQuestion *question, bool is_datagram);
void dns_reply_add(DnsReply *reply, const DnsRecord *record);
/* Returns its size. If the records did not fit it has none, and tells the asker to use TCP. */
size_t dns_reply_end(DnsReply *reply, ns_rcode code);
