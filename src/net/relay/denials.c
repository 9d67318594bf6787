#include "net/relay/denials.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/pack.h"
#include "net/relay/events.h"

static Denial *find_place(Denials *denials, const char *target)
{
    Denial *oldest = denials->items;
    vec_each (denial, denials) {
        if (same(denial->target, target))
            return denial;
        if (denial->last_us < oldest->last_us)
            oldest = denial;
    }
    if (denials->count < MAX_DENIALS && vec_push(denials, (Denial){0}))
        return &denials->items[denials->count - 1];
    return oldest;
}

static void add(Denials *denials, const char *kind, const char *target, const char *fix)
{
    Denial *denial = find_place(denials, target);
    if (!denial)
        return;
    snprintf(denial->target, sizeof denial->target, "%s", target);
    snprintf(denial->fix, sizeof denial->fix, "%s", fix);
    denial->kind = kind;
    denial->last_us = now_us();
    events_tell(EVENT_REFUSAL, kind, denial->target, denial->fix);
}

void denials_add(Denials *denials, const char *target, const char *fix)
{
    add(denials, "network", target, fix);
}

void denials_add_http(Denials *denials, const char *target, const char *fix)
{
    add(denials, "http", target, fix);
}

void denials_pack_since(const Denials *denials, uint64_t since_us, Buf *out)
{
    size_t count = 0;
    vec_each (denial, denials)
        count += denial->last_us >= since_us;
    pack_number(out, count);
    vec_each (denial, denials) {
        if (denial->last_us < since_us)
            continue;
        pack_text(out, denial->kind);
        pack_text(out, denial->target);
        pack_text(out, denial->fix);
    }
}
