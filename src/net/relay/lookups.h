/* The C library's resolver blocks, so each look-up has a thread, which touches nothing but its own.
 */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

enum {
    MAX_LOOKUPS = 32 /* at one time; the rest wait */
};

typedef struct Lookups Lookups;

typedef struct Lookup {
    void (*run)(void *context);  /* on the thread */
    void (*done)(void *context); /* afterwards, from the event loop */
    void *context;
    STAILQ_ENTRY(Lookup) link;
    int done_pipe;
} Lookup;

Lookups *lookups_new(struct event_base *events);
/* It must stay until its `done` is called. */
void lookups_add(Lookups *lookups, Lookup *lookup);
