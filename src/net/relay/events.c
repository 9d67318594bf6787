#include "net/relay/events.h"

#include <poll.h>

#include "base/clock.h"
#include "base/pack.h"
#include "wire/frame.h"

enum {
    BURST = 100,               /* events of one type at once */
    INTERVAL_US = 1000 * 1000, /* and then one in this time */
    REPEAT_US = 10 * 1000 * 1000,
    REMEMBERED = 32,
};

typedef struct {
    uint64_t paid_until_us; /* each event moves this on by INTERVAL_US */
    uint64_t left_out;
    struct {
        Buf body;
        uint64_t sent_us;
    } recent[REMEMBERED];
    size_t next;
} Meter;

static bool is_started;
static Meter meters[EVENT_TYPES];

void events_start(void)
{
    is_started = true;
}

static bool is_repeat(const Meter *meter, const Buf *body)
{
    for (size_t at = 0; at < REMEMBERED; at++)
        if (meter->recent[at].body.size == body->size &&
            now_us() - meter->recent[at].sent_us < REPEAT_US &&
            memcmp(buf_text(&meter->recent[at].body), buf_text(body), body->size) == 0)
            return true;
    return false;
}

static void remember(Meter *meter, const Buf *body)
{
    size_t at = meter->next++ % REMEMBERED;
    buf_free(&meter->recent[at].body);
    buf_add(&meter->recent[at].body, body->data, body->size);
    meter->recent[at].sent_us = now_us();
    meter->paid_until_us = MAX(meter->paid_until_us, now_us()) + INTERVAL_US;
}

/* An owner that is stopped reads nothing, and must not hold up the connections. */
static bool owner_has_room(void)
{
    return poll(&(struct pollfd){RELAY_FD_OWNER, POLLOUT}, 1, 0) > 0;
}

bool events_tell(RelayEvent type, const char *name, const char *target, const char *detail)
{
    Meter *meter = &meters[type];
    AUTO_BUF Buf body = {0};
    pack_number(&body, type);
    pack_text(&body, name);
    pack_text(&body, target);
    pack_text(&body, detail);
    if (!is_started || body.failed || (type != EVENT_QUESTION && is_repeat(meter, &body)))
        return false;
    if (meter->paid_until_us > now_us() + (uint64_t)BURST * INTERVAL_US || !owner_has_room()) {
        meter->left_out++;
        return false;
    }
    remember(meter, &body);
    pack_number(&body, meter->left_out);
    meter->left_out = 0;
    return frame_send(RELAY_FD_OWNER, RELAY_EVENT, &body, NULL, 0) == 0;
}
