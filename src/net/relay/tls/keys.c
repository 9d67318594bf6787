#include "net/relay/tls/keys.h"

#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/relay/events.h"
#include "policy/network/request_verdict.h"

#define BASIC "Basic "

enum {
    KEPT_VALUES = 4
};

typedef struct {
    const char *name;
    const char *placeholder;
    char *values[KEPT_VALUES]; /* the latest first */
    char *problem;
    uint64_t due_us; /* 0 for never */
    bool is_asked;
    bool was_refused;
} Key;

static struct {
    Arena arena;
    Key keys[MAX_SECRETS];
    size_t count;
    int vault;
    struct event event;
    void (*answered)(Hub *hub);
} ring;

_Static_assert(MAX_SECRETS <= 8 * sizeof(SecretSet), "each secret has a bit");

static SecretSet bit_of(const Key *key)
{
    return (SecretSet)1 << (key - ring.keys);
}

#define each_key(key, secrets)                                                                     \
    for (Key * (key) = ring.keys; (key) < ring.keys + ring.count; (key)++)                         \
        if ((secrets)&bit_of(key))

static void take_answer(const Buf *answer)
{
    Unpacker in = unpack_start(answer);
    uint64_t index = unpack_number(&in);
    uint64_t due_us = unpack_number(&in);
    const char *value = unpack_text(&in);
    const char *problem = unpack_text(&in);
    if (!value || index >= ring.count)
        return;
    Key *key = &ring.keys[index];
    if (!key->values[0] || !same(key->values[0], value)) {
        free(key->values[KEPT_VALUES - 1]);
        for (size_t at = KEPT_VALUES - 1; at > 0; at--)
            key->values[at] = key->values[at - 1];
        key->values[0] = strdup(value);
    }
    free(key->problem);
    key->problem = problem ? strdup(problem) : NULL;
    key->due_us = due_us;
    key->is_asked = false;
}

static void hear(int vault, short what UNUSED, void *hub)
{
    char bytes[SECRET_MAX_ANSWER];
    for (ssize_t count; (count = recv(vault, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        take_answer(&(Buf){bytes, count});
    ring.answered(hub);
}

int keys_start(Hub *hub, Unpacker *in, int vault, void (*answered)(Hub *hub))
{
    uint64_t count = unpack_number(in);
    ring.count = MIN(count, MAX_SECRETS);
    for (Key *key = ring.keys; key < ring.keys + ring.count; key++) {
        key->name = arena_copy(&ring.arena, unpack_text(in) ?: "");
        key->placeholder = arena_copy(&ring.arena, unpack_text(in) ?: "");
    }
    ring.vault = vault;
    ring.answered = answered;
    event_assign(&ring.event, hub->events, vault, EV_READ | EV_PERSIST, hear, hub);
    return in->failed || ring.arena.failed ? -1 : event_add(&ring.event, NULL);
}

SecretSet keys_select(const Rules *rules, const Endpoint *target)
{
    SecretSet secrets = 0;
    vec_each (rule, &rules->secrets)
        for (Key *key = ring.keys; key < ring.keys + ring.count; key++)
            if (same(key->name, rule->name) && secret_goes_to(rule, target))
                secrets |= bit_of(key);
    return secrets;
}

/* The owner's queue may be full while it runs a command. Whoever waits then asks again. */
static void ask(Key *key)
{
    SecretQuestion question = {key - ring.keys, key->was_refused};
    key->is_asked = send(ring.vault, &question, sizeof question, MSG_DONTWAIT) > 0;
    key->was_refused &= !key->is_asked;
}

bool keys_is_ready(SecretSet secrets)
{
    bool is_ready = true;
    each_key(key, secrets)
    {
        bool is_due =
            !key->values[0] || key->was_refused || (key->due_us && key->due_us <= now_us());
        if (is_due && !key->is_asked)
            ask(key);
        is_ready &= !is_due && !key->is_asked;
    }
    return is_ready;
}

void keys_prepare_scrubber(SecretSet secrets, Scrubber *scrubber)
{
    each_key(key, secrets)
    {
        for (size_t at = 0; at < KEPT_VALUES && key->values[at]; at++)
            scrubber_add_secret(scrubber, key->values[at], key->placeholder);
    }
}

static SecretSet substitute(SecretSet secrets, const char *text, Buf *out)
{
    for (SecretSet used = 0;;) {
        const char *first = text + strlen(text);
        const Key *found = NULL;
        each_key(key, secrets)
        {
            const char *at = strstr(text, key->placeholder);
            found = at && at < first ? key : found;
            first = found == key ? at : first;
        }
        buf_add(out, text, first - text);
        if (!found)
            return used;
        buf_puts(out, found->values[0]);
        used |= bit_of(found);
        text = first + strlen(found->placeholder);
    }
}

static SecretSet substitute_in_basic(SecretSet secrets, const char *token, Buf *out,
                                     Scrubber *scrubber)
{
    AUTO_BUF Buf given = {0};
    AUTO_BUF Buf real = {0};
    if (!base64_add_decoded(&given, token) || strlen(buf_text(&given)) != given.size)
        return 0;
    SecretSet used = substitute(secrets, buf_text(&given), &real);
    if (!used)
        return 0;
    buf_puts(out, BASIC);
    size_t start = out->size;
    base64_add(out, real.data, real.size);
    out->failed |= real.failed;
    scrubber_add(scrubber, (Slice){buf_text(out) + start, out->size - start},
                 (Slice){token, strlen(token)});
    return used;
}

SecretSet keys_substitute(SecretSet secrets, const char *text, Buf *out, Scrubber *scrubber)
{
    bool is_basic = secrets && strncasecmp(text, BASIC, strlen(BASIC)) == 0;
    SecretSet used =
        is_basic ? substitute_in_basic(secrets, text + strlen(BASIC), out, scrubber) : 0;
    return used ?: substitute(secrets, text, out);
}

const char *keys_problem(SecretSet secrets)
{
    each_key(key, secrets)
    {
        if (key->problem)
            return key->problem;
    }
    return NULL;
}

void keys_note_refused(SecretSet secrets)
{
    each_key(key, secrets)
    {
        key->was_refused |= key->due_us != 0;
    }
}

void keys_note_sent(SecretSet secrets, const Endpoint *host)
{
    each_key(key, secrets) events_tell(EVENT_SECRET, key->name, endpoint_text(host).text, "");
}
