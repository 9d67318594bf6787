/* The names in use: each one's stand-in address, and what the host's resolver says of it. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "policy/network/endpoint.h"

enum {
    MAX_NAMES = 4096, /* then the one that was unused for longest is forgotten */
    MAX_ADDRESSES = 8,
};

typedef struct {
    Address items[MAX_ADDRESSES];
    size_t count;
    int error;                           /* getaddrinfo's, if there are none */
    char canonical[HOST_MAX_LENGTH + 1]; /* empty unless the name is an alias */
} Addresses;

typedef struct Names Names;

typedef struct Waiter {
    LIST_ENTRY(Waiter) link;
    bool waiting;
    void (*found)(void *context, const Addresses *addresses);
    void *context;
} Waiter;

/* `predecessors` counts the relays that have handed out stand-ins before. */
Names *names_new(struct event_base *events, uint64_t predecessors);

/* In this machine's byte order; 0 if there is no room. */
uint32_t names_stand_in(Names *names, const char *name);
/* Replaces a stand-in by its name, and leaves any other target as it is. */
void names_reveal(Names *names, Endpoint *target);

/* Calls the waiter once, which may be before this returns. An answer is kept for some seconds. */
void names_look_up(Names *names, const char *name, Waiter *waiter);
/* How long a look-up of this name has been under way; 0 if none is. */
int names_waited_ms(Names *names, const char *name);
/* Does nothing to one that is not waiting. */
void waiter_cancel(Waiter *waiter);
