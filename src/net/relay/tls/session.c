#include "net/relay/tls/session.h"

#include <openssl/ssl.h>

#include "base/clock.h"
#include "net/relay/pump.h"
#include "net/relay/tls/handshake.h"

enum {
    TURNS_AT_ONCE = 16, /* and then the other connections have theirs */
    CLOSING_MS = 30000,
    ASK_AGAIN_MS = 1000, /* in case the question for a secret could not be sent */
};

bool session_is_for(const Session *session, const Endpoint *host)
{
    const Endpoint *target = &session->connection->target;
    if (host->port && host->port != target->port)
        return false;
    if (*target->name || !*host->name)
        return same(host->name, target->name) &&
               (*host->name || address_equal(host->address, target->address));
    return same(host->name, "localhost") && address_is_localhost(target->address);
}

void session_deny(const Session *session, const char *fix)
{
    Connection *connection = session->connection;
    denials_add_http(&connection->hub->denials, endpoint_text(&connection->target).text, fix);
}

static void begin_exchange(Session *session)
{
    request_path_free(&session->exchange.path);
    session->exchange = (Exchange){.request = AT_HEAD};
    message_begin(&session->request, HTTP_REQUEST);
    body_clear(&session->body);
    scrubber_free(&session->scrubber);
}

static bool exchange_messages(Session *session)
{
    const Exchange *exchange = &session->exchange;
    bool moved = requests_advance(session);
    if (session->state == SESSION_OPEN)
        moved |= replies_advance(session);
    if (session->state != SESSION_OPEN || exchange->reply != AT_END)
        return moved;
    if (exchange->is_last || (session->server.ended && !exchange->is_refused))
        session->state = SESSION_CLOSING;
    else if (exchange->request == AT_END)
        begin_exchange(session);
    else
        return moved;
    return true;
}

/* `body` is NULL where there is nothing to scrub. */
static bool pass_on(Stream *from, Stream *to, Body *body)
{
    if (stream_is_busy(to))
        return false;
    bool moved = stream_fill(from) || from->unread.size > 0;
    Slice piece = slice_take(&from->unread, from->unread.size);
    if (body)
        body_add_frames(body, piece);
    else
        buf_add(&to->pending, piece.data, piece.size);
    if (from->ended && !from->broken)
        stream_close(to, from->cut);
    return moved;
}

static bool carry_websocket(Session *session)
{
    Stream *client = &session->client;
    Stream *server = &session->server;
    bool moved = pass_on(client, server, NULL);
    moved |= pass_on(server, client, session->exchange.secrets ? &session->body : NULL);
    /* Frames show where they end, so a server's last ones can be delivered even if it has reset. */
    if (client->broken || session->body.failed)
        session->state = SESSION_BROKEN;
    else if (server->broken || (client->ended && server->ended))
        session->state = SESSION_CLOSING;
    return moved;
}

/* A socket that is closed with bytes unread sends a reset, which could destroy our last reply. */
static bool drain(Session *session)
{
    Stream *client = &session->client;
    stream_close(client, session->server.cut);
    stream_close(&session->server, false);
    client->unread.size = 0;
    if (client->ssl && !SSL_is_init_finished(client->ssl))
        client->ended = true;
    return stream_fill(client);
}

static bool take_turn(Session *session)
{
    switch (session->state) {
    case SESSION_UNSURE:
    case SESSION_ACCEPTING:
    case SESSION_CONNECTING:
        return handshakes_advance(session);
    case SESSION_OPEN:
        return exchange_messages(session);
    case SESSION_WEBSOCKET:
        return carry_websocket(session);
    case SESSION_CLOSING:
        return drain(session);
    case SESSION_BROKEN:
        break;
    }
    return false;
}

static void advance(Connection *connection, bool timed_out UNUSED)
{
    Session *session = connection->session;
    Stream *client = &session->client;
    bool moved = true;
    for (int turn = 0; moved && turn < TURNS_AT_ONCE; turn++) {
        SessionState before = session->state;
        moved = take_turn(session) || session->state != before;
        moved |= stream_flush(&session->server);
        moved |= stream_flush(client);
    }
    /* What a relay that is told to stop waits for. */
    connection->sides[CLIENT].ended = stream_is_spent(client) && !stream_is_busy(&session->server);

    if (client->closed && session->state == SESSION_CLOSING && !session->give_up_us)
        session->give_up_us = deadline_in_ms(CLOSING_MS);
    if (session->state == SESSION_BROKEN || (client->deaf && !session->give_up_us))
        connection_reset(connection);
    else if (session->give_up_us &&
             (connection->sides[CLIENT].ended || now_us() >= session->give_up_us))
        connection_close(connection);
    else if (moved || session->give_up_us)
        connection_wait(connection, -1, 0, moved ? 0 : ms_until(session->give_up_us), advance);
    else if (session->exchange.request == AT_SECRETS)
        connection_wait(connection, -1, 0, ASK_AGAIN_MS, advance);
}

static void socket_changed(int fd, short what, void *context)
{
    Connection *connection = context;
    Session *session = connection->session;
    Stream *stream = fd == session->server.fd ? &session->server : &session->client;
    stream->dry &= !(what & EV_READ);
    advance(connection, false);
}

static void on_reply_body(void *body, Slice piece)
{
    body_add(body, piece);
}

void session_start(Connection *connection)
{
    Session *session = connection->session = malloc(sizeof *session);
    if (!session) {
        connection_reset(connection);
        return;
    }
    *session = (Session){
        .connection = connection,
        .name = connection->target,
        .client = {.fd = connection->sides[CLIENT].fd, .early = connection->opening},
        .server = {.fd = connection->sides[SERVER].fd,
                   .early = connection->sides[SERVER].flow.first},
        .request = {.on_body = requests_on_body, .context = session},
        .reply = {.on_body = on_reply_body, .context = &session->body},
        .body = {&session->scrubber, &session->client.pending},
    };
    connection->opening = connection->sides[SERVER].flow.first = (Buf){0};
    begin_exchange(session);
    pump_watch_sockets(connection, socket_changed);
}

void session_release(Connection *connection)
{
    Session *session = connection->session;
    request_path_free(&session->exchange.path);
    body_clear(&session->body);
    scrubber_free(&session->scrubber);
    message_free(&session->request);
    message_free(&session->reply);
    stream_free(&session->client);
    stream_free(&session->server);
    free(session);
}

void sessions_resume(Hub *hub)
{
    for (Connection *each = LIST_FIRST(&hub->connections); each; each = LIST_NEXT(each, link))
        if (each->session && each->session->exchange.request == AT_SECRETS)
            event_active(&each->sides[CLIENT].event, EV_WRITE, 0);
}
