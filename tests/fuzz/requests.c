/* The relay's reading of requests and replies, the rules for them, and the values of secrets. */
#include "fuzz.h"

#include <signal.h>

#include "net/relay/tls/session.h"
#include "net/secrets/placeholder.h"
#include "net/secrets/source.h"
#include "policy/network/request_verdict.h"

#define VALUE "real-value-of-key"
#define PLACEHOLDER "placeholder-of-it"

static const Inspector inspector = {.release = session_release};
static Hub hub;

static void wake(void)
{
    Error err;
    int vault[2];
    AUTO_BUF Buf settings = {0};
    AUTO_BUF Buf answer = {0};
    if (hub.awake)
        return;
    signal(SIGPIPE, SIG_IGN);
    hub = (Hub){
        .events = event_base_new(), .inspector = &inspector, .awake = true, .connection_limit = 1};
    INSIST(rules_add_option(&hub.rules, OPT_SECRET, "KEY@localhost:80", &err) == 0);
    INSIST(rules_add_option(&hub.rules, OPT_ALLOW_HTTP, "* localhost:80/ok/*", &err) == 0);
    INSIST(rules_add_option(&hub.rules, OPT_DENY_HTTP, "DELETE *", &err) == 0);

    pack_number(&settings, 1);
    pack_text(&settings, "KEY");
    pack_text(&settings, PLACEHOLDER);
    pack_number(&answer, 0);
    pack_number(&answer, 0);
    pack_text(&answer, VALUE);
    pack_text(&answer, NULL);
    Unpacker in = unpack_start(&settings);
    INSIST(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, vault) == 0);
    INSIST(send(vault[0], answer.data, answer.size, 0) > 0);
    INSIST(keys_start(&hub, &in, vault[1], sessions_resume) == 0);
    event_base_loop(hub.events, EVLOOP_NONBLOCK);
}

static void drop(void *context UNUSED, Slice piece UNUSED)
{
}

/* What reached the server is nothing but well-formed requests that the rules allow. */
static void check_requests(Slice sent)
{
    AUTO_MESSAGE Message request = {.on_body = drop};
    while (sent.size > 0) {
        message_begin(&request, HTTP_REQUEST);
        INSIST(message_take(&request, &sent) == MESSAGE_HEAD);
        INSIST(starts_with(request.line.data, "/") && !same(request.method, "DELETE"));
        AUTO_REQUEST_PATH RequestPath path = {0};
        INSIST(request_path_read(&path, request.line.data, strcspn(request.line.data, "?")));
        INSIST(starts_with(path.strict.data, "/ok/") && starts_with(path.loose.data, "/ok/"));
        INSIST(message_find(&request, "Host", NULL) == 1);
        if (message_is_chunked(&request) || request.parser.content_length > 0)
            INSIST(message_take(&request, &sent) != MESSAGE_BAD);
    }
}

/* What a client sends, and then each piece that the server does. */
TARGET(session)
{
    Buf rest = *input;
    AUTO_BUF Buf requests = input_part(&rest);
    if (starts_with(buf_text(&requests), "\x16"))
        return; /* TLS is OpenSSL's to read */
    wake();
    int client[2];
    int server[2];
    INSIST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, client) == 0);
    INSIST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, server) == 0);
    Connection *connection = connection_new(&hub, client[1]);
    connection->sides[SERVER].fd = server[1];
    connection->target = endpoint_at(ADDRESS_LOCALHOST, PORT_HTTP);
    connection->dial.peer = ADDRESS_LOCALHOST;
    send(client[0], requests.data, requests.size, 0);
    session_start(connection);

    AUTO_BUF Buf sent = {0};
    AUTO_BUF Buf received = {0};
    for (int turns_left = 3; turns_left > 0; turns_left -= rest.size == 0) {
        event_base_loop(hub.events, EVLOOP_NONBLOCK);
        drain_socket(server[0], &sent);
        drain_socket(client[0], &received);
        AUTO_BUF Buf piece = input_part(&rest);
        send(server[0], piece.data, piece.size, 0);
        if (turns_left == 2)
            shutdown(server[0], SHUT_WR);
    }
    /* A secret may be spread over a WebSocket's frames, and a refusal quotes the client's path. */
    bool is_exempt = strcasestr(buf_text(&sent), "websocket") ||
                     memmem(buf_text(&requests), requests.size, "real", 4);
    INSIST(is_exempt || !memmem(buf_text(&received), received.size, VALUE, strlen(VALUE)));
    if (!memmem(buf_text(&sent), sent.size, "Upgrade: websocket", strlen("Upgrade: websocket")))
        check_requests(slice_of(&sent));
    if (hub.connection_count > 0)
        connection_close(LIST_FIRST(&hub.connections));
    close(client[0]);
    close(server[0]);
}

/* A rule, and then a path. */
TARGET(request_rule)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings lines = input_lines(input, &arena);
    RequestRule rule;
    RequestRule again;
    SecretRule secret;
    Error err;
    if (lines.count < 2)
        return;
    if (secret_rule_parse(&arena, lines.items[0], &secret, &err) < 0)
        check_error(&err);
    if (request_rule_parse(&arena, lines.items[0], true, &rule, &err) < 0) {
        check_error(&err);
        return;
    }
    INSIST(strlen(rule.text) > REQUEST_RULE_MAX_LENGTH ||
           (request_rule_parse(&arena, rule.text, true, &again, &err) == 0 &&
            same(rule.text, again.text)));

    AUTO_REQUEST_PATH RequestPath path = {0};
    AUTO_REQUEST_PATH RequestPath sent = {0};
    if (!request_path_read(&path, lines.items[1], strlen(lines.items[1])))
        return;
    INSIST(request_path_read(&sent, path.sent.data, path.sent.size));
    INSIST(buf_equal(&sent.sent, &path.sent) && buf_equal(&sent.loose, &path.loose));
    INSIST(!strstr(path.loose.data, "/../") && !strstr(path.loose.data, "//"));
    INSIST(!request_rule_allows(&rule, "GET", &path) || request_rule_denies(&rule, "GET", &path));
}

/* A secret's file. */
TARGET(secret_value)
{
    AUTO_WIPE Buf value = {0};
    AUTO_BUF Buf placeholder = {0};
    AUTO_BUF Buf scrubbed = {0};
    CLEANUP(scrubber_free) Scrubber scrubber = {0};
    Error err;
    if (source_clean("KEY", input, &value, &err) < 0) {
        check_error(&err);
        return;
    }
    INSIST(strlen(value.data) == value.size && !strpbrk(value.data, "\r\n"));
    placeholder_add(&placeholder, value.data, "KEY", &(Buf){0});
    INSIST(placeholder.size >= value.size);
    scrubber_add_secret(&scrubber, value.data, placeholder.data);
    scrubber_run(&scrubber, slice_of(&value), true, &scrubbed);
    INSIST(buf_equal(&scrubbed, &placeholder));
}
