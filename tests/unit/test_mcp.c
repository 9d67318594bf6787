#include "unit.h"

#include "mcp/gateway/config.h"
#include "mcp/gateway/env_file.h"
#include "mcp/gateway/expand.h"
#include "mcp/lines.h"
#include "mcp/outbox.h"

static void assert_json(const json_t *value, const char *expected)
{
    AUTO_BUF Buf text = {0};
    json_add(&text, value, false);
    assert_string_equal(buf_text(&text), expected);
}

/* Messages */

TEST(parsing_mends_what_other_languages_write)
{
    static const char *const cases[][2] = {
        {"\"\\ud83d\"", "\"\ufffd\""},
        {"\"\\uDC00\\ud83d\\udc07\\ud83d!\"", "\"\ufffd\U0001f407\ufffd!\""},
        {"[\"\\\\ud83d\", \"\xff\"]", "[\"\\\\ud83d\", \"\ufffd\"]"},
        {"{\"id\": 7, \"most\": [100000000000000000000, 0.5]}",
         "{\"id\": 7, \"most\": [1e20, 0.5]}"},
        {"[-100000000000000000000, 9007199254740993, 1e-5, \"\\\" 100000000000000000000\"]",
         "[-1e20, 9007199254740993, 1e-5, \"\\\" 100000000000000000000\"]"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        Error err;
        AUTO_JSON json_t *value = rpc_parse(cases[index][0], strlen(cases[index][0]), &err);
        assert_json(value, cases[index][1]);
    }
}

static void collect(void *list, json_t *message, const Error *problem, const Buf *line UNUSED)
{
    json_array_append_new(list, json_pack("[s? O?]", problem ? problem->code : NULL, message));
}

static json_t *random_message(json_int_t id)
{
    static const char *const pieces[] = {"\"", "\\",       "{", "}",  "[",
                                         "]",  "\"id\":1", "é", "\n", " "};
    AUTO_BUF Buf text = {0};
    random_text(&text, pieces, COUNT(pieces), random_below(2) ? 10 : 3000);
    const char *noise = buf_text(&text);
    return json_pack("{ss s{si s[s{ss}]} sI}", "note", noise, "params", "id", 0, "list", noise,
                     "id", noise, "id", id);
}

TEST(however_a_stream_is_cut_each_message_or_its_id_arrives)
{
    AUTO_JSON json_t *sent = json_array();
    AUTO_JSON json_t *received = json_array();
    Outbox outbox = {0};
    Lines lines = {.receive = collect, .receiver = received, .limit = 2000};
    for (json_int_t id = 0; id < 300; id++) {
        json_array_append_new(sent, random_message(id));
        assert_true(outbox_add(&outbox, json_array_get(sent, (size_t)id), SIZE_MAX));
    }
    while (outbox_size(&outbox) > 0) {
        size_t size = 1 + random_below(MIN(outbox_size(&outbox), 5000));
        lines_feed(&lines, outbox_next(&outbox), size);
        outbox_advance(&outbox, size);
        assert_true(lines.line.size <= lines.limit);
    }
    assert_int_equal(json_array_size(received), json_array_size(sent));
    size_t whole = 0;
    for (size_t index = 0; index < json_array_size(sent); index++) {
        const json_t *problem = json_array_get(json_array_get(received, index), 0);
        const json_t *message = json_array_get(json_array_get(received, index), 1);
        assert_int_equal(json_integer_value(json_object_get(message, "id")), index);
        assert_int_equal(json_equal(message, json_array_get(sent, index)), json_is_null(problem));
        whole += json_is_null(problem);
    }
    assert_in_range(whole, 50, 250);
}

TEST(marks_blank_lines_and_a_missing_last_break_do_not_matter)
{
    AUTO_JSON json_t *received = json_array();
    Lines lines = {.receive = collect, .receiver = received, .limit = 100};
    const char *stream = "\xef\xbb\xbf{}\r\n\r\n \n}\n1";
    lines_feed(&lines, stream, strlen(stream));
    lines_finish(&lines);
    assert_json(received, "[[null, {}], [\"malformed\", null], [null, 1]]");
}

/* The configuration */

static json_t *parse_server(const char *server, Error *err)
{
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "{\"theme\": 1, \"mcpServers\": {\"s\": %s}}", server);
    return config_parse(text.data, text.size, "mcp.json", err);
}

TEST(other_clients_keys_are_passed_over)
{
    Error err;
    AUTO_JSON json_t *servers = parse_server(
        "{\"type\": \"stdio\", \"command\": \"x\", \"args\": [8080, true], \"env\": null,"
        " \"timeout\": 60, \"autoApprove\": [], \"description\": \"\", \"disabled\": false}",
        &err);
    assert_json(servers,
                "{\"s\": {\"args\": [\"8080\", \"true\"], \"env\": {}, \"command\": \"x\"}}");
}

TEST(a_fault_in_a_server_is_named)
{
    static const char *const cases[][2] = {
        {"\"npx x\"", "must be an object"},
        {"{}", "no \"command\""},
        {"{\"command\": [\"x\"]}", "\"command\": must be a string"},
        {"{\"command\": \"x\", \"args\": \"a b\"}", "must be a list"},
        {"{\"command\": \"x\", \"args\": [\"a\", 1.10]}", "item 2: must be a string"},
        {"{\"command\": \"x\", \"env\": {\"A=B\": \"c\"}}", "not the name of a variable"},
        {"{\"command\": \"x\", \"evn\": {}}", "unknown key \"evn\""},
        {"{\"command\": \"x\", \"ARGS \": []}", "unknown key \"ARGS \""},
        {"{\"command\": \"x\", \"disabled\": \"true\"}", "true or false"},
        {"{\"command\": \"x\", \"tool_timeout_sec\": 0}", "seconds"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        Error err;
        assert_null(parse_server(cases[index][0], &err));
        assert_contains(err.message, "mcp.json: server \"s\": ");
        assert_contains(err.message, cases[index][1]);
    }
}

TEST(no_prefix_is_the_start_of_another)
{
    static const char *const pieces[] = {"a", "b", "_", "-", " ", "é", "."};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF Buf first = {0};
        AUTO_BUF Buf second = {0};
        random_text(&first, pieces, COUNT(pieces), round % 2 ? 4 : 70);
        random_text(&second, pieces, COUNT(pieces), 4);
        Prefix one = config_prefix(buf_text(&first));
        Prefix other = config_prefix(buf_text(&second));
        assert_int_equal(starts_with(one.text, other.text), same(one.text, other.text));
        assert_int_equal(strspn(one.text, "ab_-"), strlen(one.text));
    }
}

TEST(variables_are_filled_in_once)
{
    static const char *const cases[][2] = {
        {"${A}${env:A}", "${B}${B}"},
        {"${EMPTY}|${EMPTY:-x}", "|x"},
        {"${AB:-a b}", "a b"},
        {"$A ${} ${1} ${A", "$A ${} ${1} ${A"},
        {"${name%.txt}", "${name%.txt}"},
    };
    const char *variables[] = {"A=${B}", "EMPTY="};
    Strings environment = {.items = variables, .count = COUNT(variables)};
    AUTO_ARENA Arena arena = {0};
    Error err;
    for (size_t index = 0; index < COUNT(cases); index++)
        assert_string_equal(config_expand(&arena, cases[index][0], &environment, &err),
                            cases[index][1]);
    assert_null(config_expand(&arena, "${B}", &environment, &err));
    assert_contains(err.fix, "--env B");
}

TEST(a_shells_substitutions_are_no_editors)
{
    Error err;
    assert_int_equal(config_check_references("${input:-a} ${input:0:3} ${input}", &err), 0);
    assert_int_equal(config_check_references("--key=${command:pick}", &err), -1);
    assert_contains(err.message, "${command:pick}");
}

static const char *parse_env(const char *text, Arena *arena)
{
    Error err;
    AUTO_VEC Strings entries = {0};
    if (env_file_parse(text, strlen(text), arena, &entries, &err) < 0)
        return arena_copy(arena, err.message);
    const char *joined = "";
    vec_each (entry, &entries)
        joined = arena_printf(arena, "%s<%s>", joined, *entry);
    return joined;
}

TEST(an_env_file_reads_as_people_write_it)
{
    static const char *const cases[][2] = {
        {"\n# no\n  export A = b c  # no\r\nB=\rC=#x\nD= # no", "<A=b c><B=><C=#x><D=>"},
        {"A='a\\n # $B' # no\nexport=a=b#c", "<A=a\\n # $B><export=a=b#c>"},
        {"A=\"a\\n\\\"\\d\r\nb\"", "<A=a\n\"\\d\nb>"},
        {"A=1\r\nB: 2", "line 2: this is not NAME=VALUE"},
        {"A=1\nB='2\nC=3\n", "line 2: the quote is never closed"},
        {"A='1'2", "line 1: there is more after the closing quote"},
    };
    AUTO_ARENA Arena arena = {0};
    for (size_t index = 0; index < COUNT(cases); index++)
        assert_string_equal(parse_env(cases[index][0], &arena), cases[index][1]);
}

TEST(any_value_comes_back_from_double_quotes)
{
    for (int round = 0; round < 2000; round++) {
        AUTO_ARENA Arena arena = {0};
        AUTO_BUF Buf value = {0};
        AUTO_BUF Buf file = {0};
        random_awkward_text(&value, 12);
        buf_puts(&file, "A=\"");
        for (const char *at = buf_text(&value); *at; at++)
            buf_printf(&file, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
        buf_puts(&file, "\"\nB=1");
        assert_string_equal(parse_env(buf_text(&file), &arena),
                            arena_printf(&arena, "<A=%s><B=1>", buf_text(&value)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parsing_mends_what_other_languages_write),
        cmocka_unit_test(however_a_stream_is_cut_each_message_or_its_id_arrives),
        cmocka_unit_test(marks_blank_lines_and_a_missing_last_break_do_not_matter),
        cmocka_unit_test(other_clients_keys_are_passed_over),
        cmocka_unit_test(a_fault_in_a_server_is_named),
        cmocka_unit_test(no_prefix_is_the_start_of_another),
        cmocka_unit_test(variables_are_filled_in_once),
        cmocka_unit_test(a_shells_substitutions_are_no_editors),
        cmocka_unit_test(an_env_file_reads_as_people_write_it),
        cmocka_unit_test(any_value_comes_back_from_double_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
