/* What a relay and its owner say to each other. */
#pragma once

#include "base/buf.h"

/* The relay's descriptors at its start. */
enum {
    /* Brings RELAY_HELLO, RELAY_RULES, RELAY_SETTINGS and each SocketRole. Its end means stop. */
    RELAY_FD_OWNER = 3,
    /*
     * Once the relay may have something to report, it sends one byte back through its door, which
     * nobody takes out. Until that is there, a command's end costs no request.
     */
    RELAY_FD_DOOR,
    /* The rest are for a relay that ends TLS. This takes a SecretQuestion; see secrets/vault.h. */
    RELAY_FD_VAULT,
    /*
     * The ends of a datagram socket. The first relay sends its authority's key in, and each relay
     * reads it with MSG_PEEK. So the key outlasts a relay, and no other process ever holds it.
     */
    RELAY_FD_KEY_IN,
    RELAY_FD_KEY_OUT,
    RELAY_FD_END,
};

enum {
    RELAY_MAX_MESSAGE = 16 << 20,
    RELAY_FLUSH_MS = 2000,   /* how long a relay that is told to stop may go on sending */
    RELAY_EXIT_REPLACE = 75, /* an exit status: a new relay would work */
};

typedef enum {
    RELAY_HELLO = 1, /* hutch's version, and how many relays of this sandbox have died */
    RELAY_RULES,     /* the texts of each of `rule_options`; at the door, answered by any problem */
    RELAY_REPORT,    /* a time; answered by whether anything is allowed, a count, and as many
                        triples of a kind, a target and a fix */
    RELAY_AUTHORITY, /* from the first relay that ends TLS, after its rules: a certificate in DER */
    RELAY_SETTINGS,  /* the proxy variables, `ask_us`, the count of host ports and each; for a relay
                        that ends TLS, then what vault_pack and trust_files_pack give */
    RELAY_PUBLISH,   /* at the door: a port inside, and its listener; answered by any problem */
    RELAY_EVENT,     /* to the owner: a RelayEvent, its three texts, and how many were left out */
} RelayMessage;

typedef enum {
    EVENT_REFUSAL,  /* the kind, the target and the fix */
    EVENT_SECRET,   /* its name, and the host that it went to */
    EVENT_QUESTION, /* nothing, and the host that waits */
    EVENT_TYPES,
} RelayEvent;

enum {
    SECRET_MAX_VALUE = 8192,
    SECRET_MAX_ANSWER = 2 * SECRET_MAX_VALUE,
};

/*
 * Answered by the index, the now_us() at which to ask again or 0, the latest value, and why a
 * newer one could not be had or NULL.
 */
typedef struct {
    uint32_t index;
    uint32_t was_refused; /* a server has answered 401 to it */
} SecretQuestion;
