#include "unit.h"

#include "base/json.h"

static json_t *parse(const char *document, Error *err)
{
    return json_parse(document, strlen(document), "file", "policy_file", err);
}

TEST(any_text_survives_being_written_and_read)
{
    AUTO_BUF Buf text = {0};
    for (int round = 0; round < 3000; round++) {
        AUTO_BUF Buf document = {0};
        AUTO_BUF Buf back = {0};
        Error err;
        random_awkward_text(&text, 6);
        AUTO_JSON json_t *value = json_exact(buf_text(&text));
        json_add(&document, value, false);
        assert_null(strpbrk(document.data, "\033\x7f\n"));
        assert_null(strstr(document.data, "\xc2\x9b"));
        AUTO_JSON json_t *parsed = parse(document.data, &err);
        assert_true(json_add_exact(&back, parsed));
        assert_string_equal(buf_text(&back), buf_text(&text));
    }
}

TEST(only_exact_values_without_a_nul_are_read)
{
    static const char *const documents[] = {
        "1",
        "null",
        "[]",
        "{}",
        "{\"base64\": 1}",
        "{\"base64\": \"*\"}",
        "{\"base64\": \"YQBi\"}",
        "{\"base64\": \"YQ==\", \"more\": 1}",
    };
    for (size_t i = 0; i < COUNT(documents); i++) {
        AUTO_BUF Buf out = {0};
        Error err;
        AUTO_JSON json_t *value = parse(documents[i], &err);
        assert_non_null(value);
        assert_false(json_add_exact(&out, value));
    }
}

TEST(text_for_people_is_always_a_string)
{
    AUTO_JSON json_t *damaged = json_text("caf\xe9");
    assert_string_equal(json_string_value(damaged), "caf\xef\xbf\xbd");
    AUTO_JSON json_t *with_nul = json_text_sized("a\0b", 3);
    assert_int_equal(json_string_length(with_nul), 3);
    assert_true(json_is_null(json_text(NULL)));
}

TEST(an_error_survives_the_trip)
{
    Error sent;
    Error received;
    fail(&sent, "policy", "100%% wrong");
    with_fix(&sent, "%s", "%s");
    AUTO_JSON json_t *value = json_from_error(&sent);
    assert_int_equal(json_to_error(value, &received), -1);
    assert_string_equal(received.code, "policy");
    assert_string_equal(received.message, "100% wrong");
    assert_string_equal(received.fix, "%s");
    json_to_error(json_null(), &received);
    assert_string_equal(received.code, "protocol");
}

TEST(a_slip_gets_its_place_and_its_name)
{
    static const char *const cases[][3] = {
        {" \n", "file:2:", "no JSON"},
        {"{\n// why\n}", "file:2:1: ", "no comments"},
        {"{\n  # why\n}", "file:2:3: ", "no comments"},
        {"{\"a\": [1,\n]}", "file:2:1: ", "no comma"},
        {"{'a': 1}", "file:1:2: ", "double quotes"},
        {"{“a”: 1}", "file:1:2: ", "double quotes"},
        {"{\xc2\xa0\"a\": 1}", "file:1:2: ", "no-break space"},
        {"{\"a\": 1, \"a\": 2}", "file:1:12: ", "duplicate"},
        {"[\"a\\u0000\"]", "file:1:10: ", "cannot hold a NUL"},
        {"{\"caf\xe9\": 1}", "file:1:", "save it as UTF-8"},
        {"\xff\xfe{", "file: ", "damaged UTF-16"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        Error err;
        assert_null(parse(cases[i][0], &err));
        assert_string_equal(err.code, "policy_file");
        assert_contains(err.message, cases[i][1]);
        assert_contains(err.message, cases[i][2]);
    }
}

TEST(a_fault_does_not_quote_the_document)
{
    Error err;
    assert_null(parse("{\"env\": hunter}", &err));
    assert_null(strstr(err.message, "hunter"));
}

TEST(any_document_parses_or_gets_a_message)
{
    static const char *const pieces[] = {
        "{", "}", "[", "]", ",", ":", "\"a\"", "\"", "1", " ", "\n", "/", "'", "\xff", "\xfe", "“",
    };
    AUTO_BUF Buf document = {0};
    for (int round = 0; round < 20000; round++) {
        Error err;
        if (round % 4)
            random_text(&document, pieces, COUNT(pieces), 7);
        else
            random_bytes(&document, 6);
        AUTO_JSON json_t *value = json_parse(buf_text(&document), document.size, "f", "c", &err);
        assert_true(value || starts_with(err.message, "f:"));
    }
}

TEST(a_key_is_located_among_look_alikes)
{
    const char *document = "{\"a\": {\"key\": \"key\"},\r\n \"é\": [\"key\"], \"key\": 1}";
    int line;
    int column;
    json_locate_key(document, "key", &line, &column);
    assert_int_equal(line, 2);
    assert_int_equal(column, 16);
}

TEST(objects_differ_by_a_value_or_by_lacking_it)
{
    AUTO_JSON json_t *a = json_pack("{s[i] si si}", "same", 1, "other", 1, "own", 1);
    AUTO_JSON json_t *b = json_pack("{s[i] si}", "same", 1, "other", 2);
    assert_false(json_differ_at(a, b, "same"));
    assert_false(json_differ_at(a, b, "absent"));
    assert_true(json_differ_at(a, b, "other"));
    assert_true(json_differ_at(a, b, "own"));
    assert_true(json_differ_at(b, a, "own"));
}

/* Mostly sound pieces, so that most documents parse; and now and then each kind of fault. */
static void add_random_string(Buf *out)
{
    static const char *const sound[] = {
        "some plain words ", "\\\\",    "\\\"",           "\\n\\t\\r", "\\b\\f\\/", ":",    "é日🐇",
        "\\u00e9",           "\\uFFFF", "\\ud83d\\uDC07", "\\u0041",   "\x7f",      "\\\\u"};
    static const char *const faults[] = {
        "\\u0000", "\\ud83d", "\\udc07", "\\ud83d\\u0041", "\\u12g4",      "\\u12", "\\x",
        "\\",      "\"",      "\n",      "\xff",           "\xed\xa0\x80", "\\é"};
    AUTO_BUF Buf text = {0};
    buf_putc(out, '"');
    for (int half = 0; half < 2; half++) {
        random_text(&text, sound, COUNT(sound), random_below(2) ? 100 : 1);
        buf_puts(out, buf_text(&text));
        buf_puts(out, random_below(40) ? "" : faults[random_below(COUNT(faults))]);
    }
    buf_putc(out, '"');
}

TEST(long_strings_are_read_as_jansson_would)
{
    /* Each $ is a string. */
    static const char *const shapes[] = {"$",
                                         "[$, 1, [$], {$ :$}]",
                                         "{$: {\"a\": $}, \"b\": $}",
                                         "{\"a\": $, \"b\": $, \"a\": $}",
                                         "[$ $]",
                                         "[$, \"x"};
    size_t parsed = 0;
    for (int round = 0; round < 6000; round++) {
        AUTO_BUF Buf text = {0};
        for (const char *at = shapes[random_below(COUNT(shapes))]; *at; at++)
            *at == '$' ? add_random_string(&text) : buf_putc(&text, *at);
        size_t flags = JSON_DECODE_ANY | (random_below(2) ? JSON_ALLOW_NUL : 0) |
                       (random_below(2) ? JSON_REJECT_DUPLICATES : 0);
        json_error_t ours;
        json_error_t theirs;
        AUTO_JSON json_t *value = json_read(text.data, text.size, flags, &ours);
        AUTO_JSON json_t *expected = json_loadb(text.data, text.size, flags, &theirs);
        parsed += expected != NULL;
        assert_true(expected ? json_equal(value, expected)
                             : !value && same(ours.text, theirs.text) &&
                                   ours.position == theirs.position);
    }
    assert_in_range(parsed, 2000, 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_text_survives_being_written_and_read),
        cmocka_unit_test(only_exact_values_without_a_nul_are_read),
        cmocka_unit_test(text_for_people_is_always_a_string),
        cmocka_unit_test(an_error_survives_the_trip),
        cmocka_unit_test(a_slip_gets_its_place_and_its_name),
        cmocka_unit_test(a_fault_does_not_quote_the_document),
        cmocka_unit_test(any_document_parses_or_gets_a_message),
        cmocka_unit_test(long_strings_are_read_as_jansson_would),
        cmocka_unit_test(a_key_is_located_among_look_alikes),
        cmocka_unit_test(objects_differ_by_a_value_or_by_lacking_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
