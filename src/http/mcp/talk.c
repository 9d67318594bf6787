#include "http/mcp/talk.h"

#include <poll.h>

#include "base/clock.h"
#include "mcp/rpc.h"

enum {
    /* Proxies and clients give up on a reply that is silent for long. */
    KEEP_ALIVE_US = 15 * 1000 * 1000,
    TICK_MS = 1000,
    AT_CANCEL = 0,
    AT_MAILBOX,
    AT_SESSION,
};

bool talk_can_stream(const Talk *talk)
{
    const char *accept = call_header(talk->call, "Accept");
    return !accept || strstr(accept, "text/event-stream") || strstr(accept, "*/*");
}

void talk_begin_stream(Talk *talk)
{
    if (talk->is_stream)
        return;
    call_add_header(talk->call, "X-Accel-Buffering", "no");
    call_begin_stream(talk->call, "text/event-stream");
    talk->is_stream = true;
}

/* NULL sends a comment. */
static void send_event(Talk *talk, const json_t *message)
{
    if (!talk->is_stream && !talk_can_stream(talk))
        return;
    talk_begin_stream(talk);
    AUTO_BUF Buf event = {0};
    buf_puts(&event, message ? "event: message\ndata: " : ":");
    if (message)
        json_add(&event, message, false);
    buf_puts(&event, "\n\n");
    Error ignored;
    talk->is_over |= event.failed || call_stream(talk->call, event.data, event.size, &ignored) < 0;
}

/* A gateway's tool may ask for its arguments in headers, which we would then have to check. */
/* NOLINTNEXTLINE(misc-no-recursion): the parser has bounded the depth */
static void drop_header_marks(json_t *schema)
{
    if (json_is_string(json_object_get(schema, "x-mcp-header")))
        json_object_del(schema, "x-mcp-header");
    const char *name;
    json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), name, property)
        drop_header_marks(property);
}

static void on_message(void *state, void *origin, const json_t *message, bool last)
{
    Talk *talk = state;
    const json_t *tools = json_object_get(json_object_get(message, "result"), "tools");
    for (size_t i = 0; i < json_array_size(tools); i++)
        drop_header_marks(json_object_get(json_array_get(tools, i), "inputSchema"));

    bool is_wanted = origin ? origin == talk : talk->mailbox.listens;
    if (!is_wanted || talk->is_over)
        return;
    if (last && !talk->is_stream)
        talk->response = json_incref((json_t *)message);
    else if (message)
        send_event(talk, message);
    talk->is_over |= last;
}

static void on_watch(void *state, int fd, bool wanted)
{
    Talk *talk = state;
    size_t kept = 0;
    vec_each (each, &talk->fds)
        if (*each != fd)
            talk->fds.items[kept++] = *each;
    talk->fds.count = kept;
    if (wanted)
        vec_push(&talk->fds, fd);
}

static void read_mail(Talk *talk)
{
    AUTO_JSON json_t *letters = mailbox_empty(&talk->mailbox);
    talk->is_over |= !letters;
    for (size_t i = 0; i < json_array_size(letters); i++)
        session_receive(talk->session, json_array_get(letters, i), &talk->mailbox);
}

/* Waits once. Ending one request may close the descriptor of another, so it takes one at a time. */
static int step(Talk *talk, Error *err)
{
    struct pollfd watched[AT_SESSION + SESSION_MAX_REQUESTS + 1] = {
        [AT_CANCEL] = {call_cancel_fd(talk->call), POLLIN},
        [AT_MAILBOX] = {talk->mailbox.wakeup.fd, POLLIN},
    };
    size_t count = AT_SESSION;
    for (size_t i = 0; i < talk->fds.count && count < COUNT(watched); i++)
        watched[count++] = (struct pollfd){talk->fds.items[i], POLLIN};
    if (talk->fds.failed)
        return fail_memory(err);
    poll(watched, count, TICK_MS);

    if (watched[AT_CANCEL].revents && !talk->mailbox.listens)
        return fail_cancelled(err);
    if (watched[AT_CANCEL].revents) {
        session_wind_down(talk->session);
        talk->is_over = true;
    } else if (watched[AT_MAILBOX].revents) {
        read_mail(talk);
    } else {
        size_t at = AT_SESSION;
        while (at < count && !watched[at].revents)
            at++;
        if (at < count)
            session_ready(talk->session, watched[at].fd);
        else if (talk->mailbox.listens)
            session_follow(talk->session);
    }
    return 0;
}

/* A Session sends news of the tools only to a client that has greeted it. */
static void greet(Talk *talk, const Revision *revision)
{
    AUTO_JSON json_t *greeting =
        rpc_request(0, "initialize", json_pack("{ss}", "protocolVersion", revision->name));
    session_receive(talk->session, greeting, &talk->mailbox);
}

static int converse(Talk *talk, const Revision *revision, const json_t *message, Error *err)
{
    if (talk->mailbox.listens)
        call_never_ends(talk->call);
    if (message) {
        session_receive(talk->session, message, talk);
    } else {
        greet(talk, revision);
        send_event(talk, NULL);
    }
    for (uint64_t due_us = now_us() + KEEP_ALIVE_US; !talk->is_over;) {
        if (step(talk, err) < 0)
            return -1;
        if (!talk->is_over && now_us() >= due_us) {
            send_event(talk, NULL);
            due_us = now_us() + KEEP_ALIVE_US;
        }
    }
    return 0;
}

int talk_run(Talk *talk, const SessionSetup *setup, const json_t *message, Error *err)
{
    talk->session = session_new(setup, &(Transport){on_message, on_watch, NULL, talk});
    if (!talk->session)
        return fail_memory(err);
    int outcome = converse(talk, setup->revision, message, err);
    talk->is_over = true;
    session_free(TAKE(talk->session));
    return outcome;
}

void talk_free(Talk *talk)
{
    mailbox_close(&talk->mailbox);
    vec_free(&talk->fds);
    json_decref(talk->response);
}
