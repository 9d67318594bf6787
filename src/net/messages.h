/* What a relay and its owner say to each other. */
#pragma once

#include "base/buf.h"

/* The relay's descriptors at its start. */
enum {
    /* Brings RELAY_SETTINGS, RELAY_RULES and each SocketRole. Its end tells the relay to stop. */
    RELAY_FD_OWNER = 3,
    /*
     * Once the relay may have something to report, it sends one byte back through its door, which
     * nobody takes out. Until that is there, a command's end costs no request.
     */
    RELAY_FD_DOOR,
    RELAY_FD_END,
};

enum {
    RELAY_MAX_MESSAGE = 16 << 20,
    RELAY_FLUSH_MS = 2000,   /* how long a relay that is told to stop may go on sending */
    RELAY_EXIT_REPLACE = 75, /* an exit status: a new relay would work */
};

typedef enum {
    RELAY_SETTINGS = 1, /* hutch's version, the proxy variables, the count of host ports and each,
                           and how many relays of this sandbox have died */
    RELAY_RULES,  /* the texts that allow and those that deny; answered by a problem, or nothing */
    RELAY_REPORT, /* a time; answered by whether anything is allowed, a count, and as many
                     pairs of a target and a fix */
} RelayMessage;
