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
        cmocka_unit_test(a_key_is_located_among_look_alikes),
        cmocka_unit_test(objects_differ_by_a_value_or_by_lacking_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
