#include "unit.h"

#include "net/relay/message.h"
#include "policy/network/request_verdict.h"

static void add(Rules *rules, OptionId id, const char *text)
{
    Error err;
    if (rules_add_option(rules, id, text, &err) < 0)
        fail_msg("%s: %s\n", text, err.message);
}

static VerdictKind judge(const Rules *rules, const char *method, const char *text, Buf *fix)
{
    AUTO_REQUEST_PATH RequestPath path = {0};
    Endpoint target = {.name = "example.com", .port = PORT_HTTPS};
    assert_true(request_path_read(&path, text, strlen(text)));
    RequestSummary request = {method, &target, &path};
    RequestVerdict verdict = rules_judge_request(rules, &request);
    if (fix)
        request_add_fix(fix, verdict, &request);
    return verdict.kind;
}

TEST(a_rule_has_one_spelling)
{
    static const char *const cases[][2] = {
        {"GET *", "GET */*"},
        {"  get\thttps://Example.COM./A/*\r\n", "GET example.com/A/*"},
        {"* *.example.com:8443/", "* *.example.com:8443/"},
        {"P* localhost:8080/a%20b", "P* 127.0.0.1:8080/a%20b"},
        {"PUT [2001:db8::1]:*/a://b", "PUT [2001:db8::1]:*/a://b"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        AUTO_RULES Rules rules = {0};
        add(&rules, OPT_ALLOW_HTTP, cases[at][0]);
        add(&rules, OPT_ALLOW_HTTP, cases[at][1]);
        vec_each (rule, &rules.allow_http)
            assert_string_equal(rule->text, cases[at][1]);
    }
}

TEST(a_rule_that_could_not_hold_is_refused)
{
    static const char *const cases[][2] = {
        {"GET", "two words"},
        {"example.com/a", "two words"},
        {"GET example.com /a", "two words"},
        {"GET,POST example.com", "one method"},
        {"GET /a", "not a host"},
        {"GET example.com/a?b=c", "query"},
        {"GET example.com/a/../b", "\"..\""},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        AUTO_RULES Rules rules = {0};
        Error err;
        assert_int_equal(rules_add_option(&rules, OPT_DENY_HTTP, cases[at][0], &err), -1);
        assert_contains(err.message, cases[at][1]);
    }
}

TEST(no_spelling_of_a_path_passes_a_denial_or_leaves_an_allowed_folder)
{
    static const char *const paths[] = {
        "/admin/a",
        "/admin",
        "/ADMIN/a",
        "//admin/a",
        "/%61dmin/a",
        "/docs/../admin/a",
        "/docs/%2E./admin/",
        "/docs/..%2fadmin/a",
        "/docs/..;/admin/",
        "/admin;x/a",
        "/docs/..\\admin/a",
        "/docs/%252e%252e/admin/a",
        /* For a server that decodes once, and for one that drops a parameter before it decodes. */
        "/docs/a%5cb%5cc/..%2f..%2fadmin/a",
        "/docs/a%252fb%252fc/..%2f..%2fadmin/a",
        "/;%2fdocs/admin/a",
    };
    AUTO_RULES Rules denying = {0};
    AUTO_RULES Rules allowing = {0};
    add(&denying, OPT_DENY_HTTP, "GET example.com/admin/*");
    add(&allowing, OPT_ALLOW_HTTP, "GET example.com/docs/*");
    for (size_t at = 0; at < COUNT(paths); at++) {
        assert_int_equal(judge(&denying, "HEAD", paths[at], NULL), VERDICT_DENIED);
        assert_int_equal(judge(&allowing, "GET", paths[at], NULL), VERDICT_UNLISTED);
    }
    assert_int_equal(judge(&denying, "GET", "/administer", NULL), VERDICT_ALLOWED);
    assert_int_equal(judge(&allowing, "GET", "/docs/@a%2fb//c;d", NULL), VERDICT_ALLOWED);
}

TEST(the_fix_of_a_refusal_lifts_it)
{
    static const char *const pieces[] = {"/",   "/",   "a", "B",  ".", "..", "%2f",
                                         "%2e", "%25", ";", "\\", "*", "%"};
    for (int round = 0; round < 5000; round++) {
        AUTO_RULES Rules rules = {0};
        AUTO_BUF Buf rest = {0};
        AUTO_BUF Buf fix = {0};
        random_text(&rest, pieces, COUNT(pieces), 8);
        const char *path = arena_printf(&rules.arena, "/%s", buf_text(&rest));
        add(&rules, OPT_ALLOW_HTTP, "GET example.com");
        assert_int_equal(judge(&rules, "POST", path, &fix), VERDICT_UNLISTED);
        const char *quoted = strchr(fix.data, '\'') + 1;
        add(&rules, OPT_ALLOW_HTTP, arena_slice(&rules.arena, quoted, strlen(quoted) - 1));
        if (judge(&rules, "POST", path, NULL) != VERDICT_ALLOWED)
            fail_msg("%s does not allow %s\n", fix.data, path);
    }
}

TEST(a_star_takes_in_no_private_address)
{
    static const char *const private[] = {"127.0.0.1", "10.0.0.1", "169.254.169.254", "fd00::1",
                                          "64:ff9b::a00:1"};
    AUTO_RULES Rules rules = {0};
    add(&rules, OPT_ALLOW_HOST, "*");
    add(&rules, OPT_ALLOW_HTTP, "GET *:*");
    Endpoint target = {.port = PORT_HTTPS};
    for (size_t at = 0; at < COUNT(private); at++) {
        assert_true(address_parse(private[at], &target.address));
        assert_int_equal(rules_judge(&rules, &target).kind, VERDICT_UNLISTED);
        assert_false(rules_inspect(&rules, &target));
        assert_int_equal(rules_judge_resolved(&rules, &target).kind, VERDICT_UNLISTED);
    }
    assert_true(address_parse("2001:db8::1", &target.address));
    assert_int_equal(rules_judge(&rules, &target).kind, VERDICT_ALLOWED);
}

static void collect(void *body, Slice piece)
{
    buf_add(body, piece.data, piece.size);
}

TEST(a_message_reads_the_same_however_it_is_cut)
{
    static const char text[] =
        "\r\nPURGE /\303\251?a HTTP/1.1\r\nEmpty:\r\nA:  b c \nTransfer-Encoding: "
        "Chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\nLate: d\r\n\r\nnext";
    static const char fields[] = "Empty\0\0A\0b c\0Transfer-Encoding\0Chunked";
    for (size_t size = 1; size < sizeof text; size++) {
        AUTO_BUF Buf body = {0};
        AUTO_MESSAGE Message message = {.on_body = collect, .context = &body};
        message_begin(&message, HTTP_REQUEST);
        Slice rest = {text, strlen(text)};
        for (MessageState progress = MESSAGE_PARTIAL; progress != MESSAGE_END;) {
            Slice piece = {rest.data, MIN(size, rest.size)};
            assert_int_not_equal(piece.size, 0);
            progress = message_take(&message, &piece);
            assert_int_not_equal(progress, MESSAGE_BAD);
            slice_take(&rest, piece.data - rest.data);
        }
        assert_string_equal(message.method, "PURGE");
        assert_string_equal(message.line.data, "/%C3%A9?a");
        assert_int_equal(message.fields.size, sizeof fields);
        assert_memory_equal(message.fields.data, fields, sizeof fields);
        assert_string_equal(buf_text(&body), "abc");
        assert_string_equal(rest.data, "next");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_has_one_spelling),
        cmocka_unit_test(a_rule_that_could_not_hold_is_refused),
        cmocka_unit_test(no_spelling_of_a_path_passes_a_denial_or_leaves_an_allowed_folder),
        cmocka_unit_test(the_fix_of_a_refusal_lifts_it),
        cmocka_unit_test(a_star_takes_in_no_private_address),
        cmocka_unit_test(a_message_reads_the_same_however_it_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
