#include "unit.h"

#include "base/error.h"
#include "base/redact.h"

/* Made up, and joined only here so that scanners of source code take none for a real one. */
#define FILLER "0Made1Up2For3A4Test5Of6Redaction7Only8"
static const char *const credentials[] = {
    "ghp_" FILLER,
    "sk-proj-" FILLER,
    "AKIA" FILLER,
    "xoxb-1-" FILLER,
    "eyJ" FILLER ".a.b",
    "Bearer " FILLER,
    "postgres://ada:" FILLER "@example.com/db",
    "Password=" FILLER,
    "-----BEGIN EC PRIVATE KEY-----\n" FILLER,
};

TEST(an_error_has_its_cause_context_and_fix)
{
    Error err;
    errno = EACCES;
    assert_int_equal(fail_errno(&err, "open %s", "/a"), -1);
    assert_int_equal(with_context(&err, "--read"), -1);
    assert_int_equal(with_fix(&err, "try %d", 2), -1);
    assert_string_equal(err.code, "system");
    assert_string_equal(err.message, "--read: cannot open /a: Permission denied");
    assert_string_equal(err.fix, "try 2");
    assert_int_equal(err.errnum, EACCES);

    assert_int_equal(fail(&err, "policy", "another"), -1);
    assert_string_equal(err.message, "another");
    assert_string_equal(err.fix, "");
    assert_int_equal(err.errnum, 0);
}

TEST(a_long_message_keeps_its_start_and_its_cause)
{
    static const int lengths[] = {1400, 5000, 100000};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        Error err;
        fail(&err, "policy", "the path %*s does not exist", lengths[i], "x");
        with_context(&err, "policy.json");
        assert_true(starts_with(err.message, "policy.json: the path "));
        assert_true(ends_with(err.message, "x does not exist"));
    }
}

TEST(messages_are_printable_and_redacted)
{
    Error err;
    fail(&err, "usage", "bad \033]0;title\a \xff %s", credentials[0]);
    with_context(&err, "%s", credentials[1]);
    with_fix(&err, "MY_SECRET=hunter2 is wrong");
    assert_string_equal(err.message, "***: bad \\x1b]0;title\\x07 \\xff ***");
    assert_string_equal(err.fix, "MY_SECRET=*** is wrong");
}

TEST(an_exported_error_is_a_copy)
{
    Error err;
    Error *copy = NULL;
    fail(&err, "policy", "first");
    assert_int_equal(error_export(&err, NULL), -1);
    assert_int_equal(error_export(&err, &copy), -1);
    fail(&err, "usage", "second");
    assert_string_equal(copy->message, "first");
    error_release(copy);
    error_release(NULL);
}

TEST(names_of_credentials_are_told_from_their_neighbours)
{
    static const char *const secret[] = {
        "OPENAI_API_KEY", "GITHUB_TOKEN",  "AWS_SECRET_ACCESS_KEY", "PGPASSWORD",
        "MYSQL_PWD",      "SSH_AUTH_SOCK", "npm_config__authToken", "SENTRY_DSN",
        "GIT_ASKPASS",
    };
    static const char *const harmless[] = {
        "", "PATH", "PWD", "OLDPWD", "KEYBOARD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM",
    };
    for (size_t i = 0; i < COUNT(secret); i++)
        assert_true(name_is_secret(secret[i]));
    for (size_t i = 0; i < COUNT(harmless); i++)
        assert_false(name_is_secret(harmless[i]));
}

TEST(ordinary_values_are_left_alone)
{
    static const char *const values[] = {
        "",
        "/home/ada/sk-learn-notes-and-more-notes",
        "https://example.com:8443/a@b",
        "ssh://git@example.com/repo",
        "task-0123456789abcdefghijklmnop",
        "KEYBOARD=us",
        "-----BEGIN CERTIFICATE-----",
    };
    for (size_t i = 0; i < COUNT(values); i++) {
        AUTO_FREE char *text = strdup(values[i]);
        assert_false(value_is_secret(text));
        redact(text);
        assert_string_equal(text, values[i]);
    }
}

TEST(a_credential_is_found_in_any_company)
{
    AUTO_BUF Buf before = {0};
    AUTO_BUF Buf after = {0};
    for (size_t round = 0; round < 3000; round++) {
        AUTO_BUF Buf text = {0};
        random_awkward_text(&before, 5);
        random_awkward_text(&after, 5);
        const char *credential = credentials[round % COUNT(credentials)];
        buf_printf(&text, "%s %s %s", buf_text(&before), credential, buf_text(&after));
        assert_true(value_is_secret(text.data));
        redact(text.data);
        assert_null(strstr(text.data, "Made1Up"));
        assert_true(starts_with(text.data, buf_text(&before)));
    }
}

/* A search that started anew at each near miss would not end within the test's time limit. */
TEST(near_misses_cost_no_more_than_their_length)
{
    static const char *const misses[] = {"sk-", "a://", "Bearer "};
    for (size_t i = 0; i < COUNT(misses); i++) {
        AUTO_BUF Buf text = {0};
        while (text.size < MIB)
            buf_puts(&text, misses[i]);
        assert_false(value_is_secret(text.data));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_has_its_cause_context_and_fix),
        cmocka_unit_test(a_long_message_keeps_its_start_and_its_cause),
        cmocka_unit_test(messages_are_printable_and_redacted),
        cmocka_unit_test(an_exported_error_is_a_copy),
        cmocka_unit_test(names_of_credentials_are_told_from_their_neighbours),
        cmocka_unit_test(ordinary_values_are_left_alone),
        cmocka_unit_test(a_credential_is_found_in_any_company),
        cmocka_unit_test(near_misses_cost_no_more_than_their_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
