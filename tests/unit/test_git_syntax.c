#include "unit.h"

#include "policy/git/syntax.h"

static void assert_value(const char *text, const char *wanted)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Settings settings = {0};
    assert_true(settings_parse(&arena, text, &settings));
    assert_int_equal(settings.count, 1);
    assert_true(setting_is(&settings.items[0], "a.b"));
    assert_string_equal(settings.items[0].value, wanted);
}

TEST(values_read_as_git_reads_them)
{
    assert_value("[a]b=c", "c");
    assert_value("[A]\r\n\tB = one two \r\n", "one two");
    assert_value("; note\n[a] # note\nb = \" x;y \" ; note", " x;y ");
    assert_value("[a]\nb = x\\\r\ny\\\nz\\t\\\"", "xyz\t\"");
    assert_value("[a]\nb =\n", "");
}

TEST(what_git_refuses_is_refused)
{
    static const char *const texts[] = {
        "[a",           "[]",           "[a \"b]",    "[a \"b\" ]",
        "[a]\nb = \"c", "[a]\nb = \\q", "[a]\n1 = c", "[a]\nb c",
    };
    for (size_t i = 0; i < COUNT(texts); i++) {
        AUTO_ARENA Arena arena = {0};
        AUTO_VEC Settings settings = {0};
        assert_false(settings_parse(&arena, texts[i], &settings));
    }
}

TEST(any_value_is_written_as_one_setting)
{
    AUTO_BUF Buf value = {0};
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF Buf text = {0};
        random_awkward_text(&value, 12);
        setting_write(&text, &(Setting){"a", NULL, "b", buf_text(&value)});
        assert_value(buf_text(&text), buf_text(&value));
    }
}

TEST(whatever_parses_survives_being_written_again)
{
    static const char *const pieces[] = {
        "[a]", "[a.b]", "[a \"", "\"]", "\"", "\\", "\n", "\r\n", "k", "k=", " ", "#", "[", "]",
    };
    AUTO_BUF Buf text = {0};
    for (int round = 0; round < 20000; round++) {
        AUTO_ARENA Arena arena = {0};
        AUTO_VEC Settings first = {0};
        AUTO_VEC Settings second = {0};
        AUTO_BUF Buf once = {0};
        AUTO_BUF Buf twice = {0};
        random_text(&text, pieces, COUNT(pieces), 10);
        settings_parse(&arena, buf_text(&text), &first);
        vec_each (setting, &first)
            setting_write(&once, setting);
        assert_true(settings_parse(&arena, buf_text(&once), &second));
        vec_each (setting, &second)
            setting_write(&twice, setting);
        assert_string_equal(buf_text(&once), buf_text(&twice));
    }
}

static void assert_scrubbed(const char *text, const char *wanted)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Settings settings = {0};
    AUTO_BUF Buf out = {0};
    assert_true(settings_parse(&arena, text, &settings));
    assert_int_equal(settings_scrub(&arena, text, &settings, &out), wanted != NULL);
    assert_string_equal(buf_text(&out), wanted ? wanted : "");
}

TEST(credentials_are_taken_out)
{
    assert_scrubbed("[r]\nurl = https://me:pw@example.com/x",
                    "[r]\n\turl = https://example.com/x\n");
    assert_scrubbed("[r]\nurl = http://token@example.com", "[r]\n\turl = http://example.com\n");
    assert_scrubbed("[r]\nbare\n# url = https://me:pw@example.com", "[r]\n\tbare\n");
    assert_scrubbed("[url \"https://token@example.com\"]\ninsteadOf = x", "");
    assert_scrubbed("[http]\nextraHeader = x\n[github]\ntoken = x\n[sendemail]\nsmtpPass = x", "");
    assert_scrubbed("[r]\nurl = ssh://git@example.com/x\nurl = git@example.com:x", NULL);
    assert_scrubbed("[r]\nurl = https://example.com/@x\n[user]\nsigningKey = ABCD", NULL);
}

TEST(patterns_match_by_component)
{
    assert_true(pattern_matches("/a/**", "/a/b/c", false));
    assert_true(pattern_matches("**/b/**/d", "/a/b/b/c/d", false));
    assert_true(pattern_matches("a/**/b", "a/b", false));
    assert_true(pattern_matches("/A/[bc]*", "/a/cat", true));
    assert_false(pattern_matches("/A/b", "/a/b", false));
    assert_false(pattern_matches("/a/*", "/a/b/c", false));
    assert_false(pattern_matches("/a/**", "/a", false));
    assert_false(pattern_matches("**/b", "/a/b/c", false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_read_as_git_reads_them),
        cmocka_unit_test(what_git_refuses_is_refused),
        cmocka_unit_test(any_value_is_written_as_one_setting),
        cmocka_unit_test(whatever_parses_survives_being_written_again),
        cmocka_unit_test(credentials_are_taken_out),
        cmocka_unit_test(patterns_match_by_component),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
