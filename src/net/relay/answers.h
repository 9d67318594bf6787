/*
 * What the sandbox's name server says. No message passes through, in either direction: a question
 * is taken apart, the host is asked for an allowed name and a type alone, and the answer is made
 * anew. So nothing else in a question can carry data out.
 *
 *     A                   the name's stand-in, after its canonical name
 *     SRV, TXT, CNAME     the host's records
 *     any other           "the name has none"
 */
#pragma once

#include "net/relay/hub.h"
#include "net/relay/lookups.h"

typedef struct {
    Hub *hub;
    Lookups *lookups; /* for records; those for addresses are the Hub's */
    size_t waiting;
} Answers;

/* `size` is 0 for a message that gets no answer. */
typedef void (*Respond)(void *asker, const uint8_t *data, size_t size);

/* Calls `respond` once, which may be before this returns. A datagram's answer may be truncated. */
void answers_ask(Answers *answers, const uint8_t *data, size_t size, bool is_datagram,
                 Respond respond, void *asker);
