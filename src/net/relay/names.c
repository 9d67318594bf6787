/* Names are looked up by getaddrinfo, so that the answer is that which the host's programs get. */
#include "net/relay/names.h"

#include <netdb.h>
#include <stdio.h>

#include "base/clock.h"
#include "net/relay/lookups.h"
#include "os/socket.h"
#include "wire/network.h"

enum {
    KEEP_ANSWER_US = 10 * 1000 * 1000,
    KEEP_FAILURE_US = 1000 * 1000,
};

typedef struct Name {
    uint32_t stand_in;
    uint64_t used_us;
    uint64_t expires_us;
    uint64_t asked_us; /* 0 unless a look-up is queued or running */
    LIST_HEAD(, Waiter) waiters;
    Lookup lookup;
    Addresses addresses;
    char text[HOST_MAX_LENGTH + 1];
} Name;

struct Names {
    Name *all[MAX_NAMES];
    size_t count;
    uint32_t last_stand_in;
    Lookups *lookups;
};

static Name *find_by_stand_in(const Names *names, uint32_t stand_in)
{
    for (size_t at = 0; at < names->count; at++)
        if (names->all[at]->stand_in == stand_in)
            return names->all[at];
    return NULL;
}

/* The longest unused, so that one which a program remembers is refused rather than misled. */
static uint32_t next_stand_in(Names *names)
{
    do {
        bool at_end = names->last_stand_in == LAST_STAND_IN;
        names->last_stand_in = at_end ? FIRST_STAND_IN : names->last_stand_in + 1;
    } while (find_by_stand_in(names, names->last_stand_in));
    return names->last_stand_in;
}

static Name *find_room(Names *names)
{
    if (names->count < MAX_NAMES) {
        Name *name = calloc(1, sizeof *name);
        if (name)
            names->all[names->count++] = name;
        return name;
    }
    Name *oldest = NULL;
    for (size_t at = 0; at < names->count; at++) {
        Name *name = names->all[at];
        if (!name->asked_us && (!oldest || name->used_us < oldest->used_us))
            oldest = name;
    }
    return oldest;
}

static Name *use_name(Names *names, const char *text)
{
    Name *name = NULL;
    for (size_t at = 0; at < names->count && !name; at++)
        if (same(names->all[at]->text, text))
            name = names->all[at];
    if (!name) {
        if (!(name = find_room(names)))
            return NULL;
        *name = (Name){.stand_in = next_stand_in(names)};
        snprintf(name->text, sizeof name->text, "%s", text);
    }
    name->used_us = now_us();
    return name;
}

uint32_t names_stand_in(Names *names, const char *name)
{
    const Name *found = use_name(names, name);
    return found ? found->stand_in : 0;
}

void names_reveal(Names *names, Endpoint *target)
{
    if (*target->name || !address_is_ipv4(target->address))
        return;
    Name *name = find_by_stand_in(names, address_to_ipv4(target->address));
    if (!name)
        return;
    name->used_us = now_us();
    *target = (Endpoint){.port = target->port};
    memcpy(target->name, name->text, sizeof target->name);
}

/* Takes the families by turns, so that a broken route for one costs a single attempt. */
static void collect(const struct addrinfo *list, Addresses *out)
{
    const struct addrinfo *next[2] = {list, list};
    for (int turn = 0; (next[0] || next[1]) && out->count < MAX_ADDRESSES; turn = !turn) {
        while (next[turn] && (next[turn]->ai_family != list->ai_family) != turn)
            next[turn] = next[turn]->ai_next;
        if (!next[turn])
            continue;
        SocketAddress address = {0};
        int port;
        memcpy(&address, next[turn]->ai_addr, MIN(next[turn]->ai_addrlen, sizeof address));
        out->items[out->count++] = address_from_socket(&address, &port);
        next[turn] = next[turn]->ai_next;
    }
}

static void look_up(void *context)
{
    Name *name = context;
    struct addrinfo hints = {.ai_flags = AI_CANONNAME, .ai_socktype = SOCK_STREAM};
    struct addrinfo *list;
    name->addresses = (Addresses){.error = getaddrinfo(name->text, NULL, &hints, &list)};
    if (name->addresses.error)
        return;
    collect(list, &name->addresses);
    const char *text = list->ai_canonname ?: "";
    Endpoint canonical;
    if (endpoint_parse_host(text, strlen(text), &canonical) && !same(canonical.name, name->text))
        memcpy(name->addresses.canonical, canonical.name, sizeof canonical.name);
    freeaddrinfo(list);
}

static void tell_waiters(void *context)
{
    Name *name = context;
    /* While `asked_us` is set, a waiter that looks up other names cannot displace this one. */
    for (Waiter *waiter; (waiter = LIST_FIRST(&name->waiters));) {
        waiter_cancel(waiter);
        waiter->found(waiter->context, &name->addresses);
    }
    name->expires_us = now_us() + (name->addresses.count ? KEEP_ANSWER_US : KEEP_FAILURE_US);
    name->asked_us = 0;
}

void names_look_up(Names *names, const char *name, Waiter *waiter)
{
    Name *found = use_name(names, name);
    if (!found || (!found->asked_us && now_us() < found->expires_us)) {
        Addresses addresses = found ? found->addresses : (Addresses){.error = EAI_AGAIN};
        waiter->found(waiter->context, &addresses);
        return;
    }
    waiter->waiting = true;
    LIST_INSERT_HEAD(&found->waiters, waiter, link);
    if (found->asked_us)
        return;
    found->asked_us = now_us();
    found->lookup = (Lookup){look_up, tell_waiters, found};
    lookups_add(names->lookups, &found->lookup);
}

int names_waited_ms(Names *names, const char *name)
{
    const Name *found = use_name(names, name);
    return found && found->asked_us ? (int)((now_us() - found->asked_us) / 1000) : 0;
}

void waiter_cancel(Waiter *waiter)
{
    if (waiter->waiting)
        LIST_REMOVE(waiter, link);
    waiter->waiting = false;
}

Names *names_new(struct event_base *events, uint64_t predecessors)
{
    AUTO_FREE Names *names = calloc(1, sizeof *names);
    if (!names || !(names->lookups = lookups_new(events)))
        return NULL;
    /* A program may remember a stand-in of an earlier relay. It must not lead to another host. */
    uint32_t skipped = predecessors * MAX_NAMES % (LAST_STAND_IN - FIRST_STAND_IN);
    names->last_stand_in = FIRST_STAND_IN - 1 + skipped;
    return TAKE(names);
}
