#include "net/relay/control.h"

#include "base/pack.h"
#include "net/messages.h"
#include "net/relay/ask.h"
#include "net/relay/entrance.h"
#include "wire/frame.h"

typedef struct {
    Hub *hub;
    Frame question;
} Client;

static int read_settings(Hub *hub)
{
    AUTO_FRAME Frame settings = {0};
    AUTO_VEC Strings variables = {0};
    if (frame_receive(RELAY_FD_OWNER, &settings, RELAY_MAX_MESSAGE, 0) < 0)
        return -1;
    Unpacker in = unpack_start(&settings.body);
    unpack_texts(&in, &variables);
    hub->ask_us = unpack_number(&in);
    for (uint64_t count = unpack_number(&in); count > 0 && !in.failed; count--)
        vec_push(&hub->host_ports, (int)unpack_number(&in));
    if (in.failed)
        return -1;
    hub->bad_proxy = upstreams_read(&hub->upstreams, &variables, &hub->why_bad_proxy) < 0;
    return hub->inspector ? hub->inspector->configure(hub, &in) : 0;
}

static int read_rules(const Hub *hub, Rules *rules, const Buf *body, Error *err)
{
    Unpacker in = unpack_start(body);
    for (size_t at = 0; at < RULE_OPTION_COUNT; at++)
        for (uint64_t count = unpack_number(&in); count > 0; count--)
            if (rules_add_option(rules, rule_options[at], unpack_text(&in) ?: "", err) < 0)
                return -1;
    if (hub->bad_proxy && rules->allow.count > 0)
        return fail(err, "policy", "%s; stop the workspace, and %s", hub->why_bad_proxy.message,
                    hub->why_bad_proxy.fix);
    return 0;
}

static int change_rules(Hub *hub, const Buf *body, Error *err)
{
    AUTO_RULES Rules rules = {0};
    hub_wake(hub);
    if (read_rules(hub, &rules, body, err) < 0 || entrances_follow_rules(hub, &rules, err) < 0)
        return -1;
    Rules old = hub->rules;
    hub->rules = rules;
    rules = old;
    connections_review(hub);
    ask_review(hub);
    return 0;
}

static void answer(Hub *hub, Frame *question, int channel)
{
    AUTO_BUF Buf out = {0};
    Error err;
    if (question->head.type == RELAY_REPORT) {
        Unpacker in = unpack_start(&question->body);
        pack_number(&out, hub->rules.allow.count > 0);
        denials_pack_since(&hub->denials, unpack_number(&in), &out);
    } else if (question->head.type == RELAY_PUBLISH) {
        Unpacker in = unpack_start(&question->body);
        int port = (int)unpack_number(&in);
        if (entrance_add(hub, SOCKET_PUBLISHED, frame_take_fd(question, 0), port) < 0)
            buf_puts(&out, "the relay has no room for another port");
    } else if (question->head.type != RELAY_RULES) {
        return;
    } else if (change_rules(hub, &question->body, &err) < 0) {
        buf_puts(&out, err.message);
    }
    /* The longest answer fits in the socket's buffer, so a client cannot hold us up. */
    frame_send(channel, question->head.type, &out, NULL, 0);
}

static void hear(int channel, short what UNUSED, void *context)
{
    Client *client = context;
    int whole = frame_receive_some(channel, &client->question, RELAY_MAX_MESSAGE);
    if (whole == 0 &&
        event_base_once(client->hub->events, channel, EV_READ, hear, client, NULL) == 0)
        return;
    if (whole > 0)
        answer(client->hub, &client->question, channel);
    frame_clear(&client->question);
    close(channel);
    free(client);
}

static void admit(int door, short what UNUSED, void *hub)
{
    AUTO_CLOSE int channel = door_accept(door);
    Client *client = channel < 0 ? NULL : calloc(1, sizeof *client);
    if (!client)
        return;
    client->hub = hub;
    hear(take_fd(&channel), EV_READ, client);
}

static int read_greeting(Hub *hub)
{
    AUTO_FRAME Frame hello = {0};
    AUTO_FRAME Frame rules = {0};
    Error err; /* the owner checks all of this, and learns of a failure by our end */
    if (frame_receive(RELAY_FD_OWNER, &hello, RELAY_MAX_MESSAGE, 0) < 0 ||
        frame_receive(RELAY_FD_OWNER, &rules, RELAY_MAX_MESSAGE, 0) < 0)
        return -1;
    Unpacker in = unpack_start(&hello.body);
    if (!same(unpack_text(&in) ?: "", HUTCH_VERSION))
        return -1;
    hub->predecessors = unpack_number(&in);
    return read_rules(hub, &hub->rules, &rules.body, &err);
}

int control_start(Hub *hub)
{
    if (read_greeting(hub) < 0 || (hub->inspector && hub->inspector->begin(hub) < 0) ||
        read_settings(hub) < 0)
        return -1;
    struct event *door = event_new(hub->events, RELAY_FD_DOOR, EV_READ | EV_PERSIST, admit, hub);
    return door ? event_add(door, NULL) : -1;
}
