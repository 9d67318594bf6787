#include "unit.h"

#include "mcp/gateway/config.h"
#include "mcp/gateway/keys.h"
#include "mcp/remote/sse.h"

static void note_event(void *log, const SseEvent *event)
{
    buf_printf(log, "<%s|%s>", event->type, event->too_large ? "LARGE" : buf_text(event->data));
}

TEST(events_are_read_alike_however_the_stream_is_cut)
{
    static const char stream[] =
        "\xef\xbb\xbf"
        "event: endpoint\r\ndata: /a\r\n\r\n: note\n\ndata:  b\rdata\rdata:c\r\r"
        "id: 7\nretry: 250\nretry: x\ndata:\n\nevent: lost\n\nother: 1\n"
        "data: 0123456789\ndata: 0123456789\n\ndata: d\n\nid: 8\ndata: cut";
    for (size_t piece = 1; piece < sizeof stream; piece++) {
        AUTO_BUF Buf log = {0};
        CLEANUP(sse_free) Sse sse = {note_event, &log, 16};
        for (size_t at = 0; at < strlen(stream); at += piece)
            sse_feed(&sse, stream + at, MIN(piece, strlen(stream) - at));
        assert_string_equal(log.data, "<endpoint|/a><message| b\n\nc><message|><message|LARGE>"
                                      "<message|d>");
        assert_string_equal(sse.last_id.data, "7");
        assert_int_equal(sse.retry_ms, 250);
    }
}

static json_t *parse_server(const char *server, Error *err)
{
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "{'mcpServers': {'s': %s}}", server);
    for (char *at = text.data; (at = strchr(at, '\''));)
        *at = '"';
    AUTO_JSON json_t *servers = config_parse(text.data, text.size, "mcp.json", err);
    return json_incref(json_object_get(servers, "s"));
}

TEST(each_clients_spelling_gives_the_same_server)
{
    static const char *const spellings[] = {
        "{'type': 'http', 'url': 'https://example.com/m', 'headers': {'A': '1'}}",
        "{'type': 'streamable-http', 'url': ' https://example.com/m\\n', 'headers': {'A': 1}}",
        "{'type': 'streamableHttp', 'url': 'https://example.com/m', 'http_headers': {'A': '1 '}}",
        "{'transport': 'remote', 'httpUrl': 'https://example.com/m', 'headers': {'A': '1'}}",
        "{'serverUrl': 'https://example.com/m', 'args': [], 'headers': {'A': '1', 'accept': 'x'}}",
    };
    AUTO_JSON json_t *wanted =
        json_pack("{ss s{ss}}", "url", "https://example.com/m", "headers", "A", "1");
    for (size_t index = 0; index < COUNT(spellings); index++) {
        Error err;
        AUTO_JSON json_t *server = parse_server(spellings[index], &err);
        assert_true(json_equal(server, wanted));
    }
}

TEST(a_faulty_server_is_refused_without_quoting_its_key)
{
    static const char *const cases[][2] = {
        {"{'url': 'example.com/sesame'}", "must start with https://"},
        {"{'url': 'https://me:sesame@example.com'}", "no user name"},
        {"{'url': 'https://example.com:0/sesame'}", "no valid host"},
        {"{'url': 'https://example.com/ sesame'}", "no space"},
        {"{'url': 'https://example.com', 'command': 'x'}", "both"},
        {"{'type': 'ws', 'url': 'wss://example.com'}", "takes stdio, http and sse"},
        {"{'type': 'sse'}", "no \"url\""},
        {"{'url': 'http://a', 'header': {}}", "unknown key"},
        {"{'url': 'http://a', 'headers': ['A: sesame']}", "must be an object"},
        {"{'url': 'http://a', 'headers': {'A: sesame': ''}}", "a header's name"},
        {"{'url': 'http://a', 'headers': {'A': 'sesame\\nB: c'}}", "no line break"},
        {"{'url': 'http://a', 'headers': {'A': '1', 'a': '2'}}", "twice"},
        {"{'url': 'http://a', 'headers': {'host': 'b'}}", "that of the URL"},
        {"{'url': 'http://a', 'headers': {'A': '${input:key}'}}", "only an editor"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        Error err;
        assert_null(parse_server(cases[index][0], &err));
        assert_contains(err.message, cases[index][1]);
        assert_null(strstr(err.message, "sesame"));
    }
}

TEST(written_keys_leave_a_server_and_nothing_else_does)
{
    Error err;
    AUTO_JSON json_t *server = parse_server(
        "{'url': 'http://a/?x&apiKey=one&b=&c=d=e', 'variables': ['STOLEN'], 'file': '/a',"
        " 'headers': {'authorization': 'Basic two', 'X-Id': '0123456789abcdef', 'X-Key': '${K}',"
        " 'X-Version': '2026-07-28', 'X-Token': ''}}",
        &err);
    AUTO_JSON json_t *keyring = json_object();
    assert_int_equal(keys_take_out(server, "s", keyring, &err), 0);
    AUTO_JSON json_t *wanted = json_pack(
        "{ss s{ss ss ss ss ss} s[sss]}", "url", "http://a/?x&apiKey=${HUTCH_KEY_1}&b=&c=d=e",
        "headers", "authorization", "Basic ${HUTCH_KEY_2}", "X-Id", "${HUTCH_KEY_3}", "X-Key",
        "${K}", "X-Version", "2026-07-28", "X-Token", "", "keys", "url", "authorization", "X-Id");
    AUTO_JSON json_t *values = json_pack("[sss]", "one", "two", "0123456789abcdef");
    assert_true(json_equal(server, wanted));
    assert_true(json_equal(json_object_iter_value(json_object_iter(keyring)), values));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_are_read_alike_however_the_stream_is_cut),
        cmocka_unit_test(each_clients_spelling_gives_the_same_server),
        cmocka_unit_test(a_faulty_server_is_refused_without_quoting_its_key),
        cmocka_unit_test(written_keys_leave_a_server_and_nothing_else_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
