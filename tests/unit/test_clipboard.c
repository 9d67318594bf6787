#include "unit.h"

#include "sandbox/clipboard.h"

typedef void (*Filter)(ClipboardFilter *filter, const char *data, size_t size, Buf *out);

static void run(Filter filter, const char *text, size_t piece, Buf *out)
{
    ClipboardFilter state = {0};
    for (size_t at = 0, size = strlen(text); at < size; at += piece)
        filter(&state, text + at, MIN(piece, size - at), out);
}

static void expect_output(const char *text, const char *expected)
{
    for (size_t piece = 1; piece <= strlen(text); piece++) {
        AUTO_BUF Buf out = {0};
        run(clipboard_filter_output, text, piece, &out);
        assert_string_equal(buf_text(&out), expected);
    }
}

TEST(clipboard_sequences_are_left_out)
{
    static const char *const sequences[] = {
        "\033]52;c;QQ==\a",
        "\033]52;c;?\033\\",
        "\033]52;c;QQ\n==\030",
        "\033]052;c;QQ==\a",
        "\23552;c;QQ==\234",
        "\302\23552;c;QQ==\302\234",
        "\033]5522;type=read;Lg==\033\\",
        "\033]1337;Copy=:QQ==\a",
        "\033]1337;CopyToClipboard=\a\033]1337;EndCopy\a",
        "\033]50;CopyToClipboard=\a",
        "\033Ptmux;\033\033]52;c;QQ==\a\033\\",
        "\033Ptmux;\033\033]52;c;QQ==\033\033\\\033\\",
        "\033P@kitty-cmd{}\033\\",
        "\033_far2l:QQ==\a",
    };
    for (size_t i = 0; i < COUNT(sequences); i++) {
        char text[64];
        snprintf(text, sizeof text, "a%sb", sequences[i]);
        expect_output(text, "ab");
    }
}

TEST(a_malformed_start_is_left_out_and_the_rest_is_text)
{
    expect_output("\033]+52;c;QQ==", "+52;c;QQ==");
    expect_output("\033]5\r2;c;QQ==", "\r2;c;QQ==");
    expect_output("\033]65588;c;QQ==", "8;c;QQ==");
    expect_output("\033\177]52;c;QQ==", "\177]52;c;QQ==");
    expect_output("\033\n]52;c;QQ==\ab", "\nb");
    expect_output("mojibake \302\235 stays", "mojibake  stays");
}

TEST(what_is_left_does_not_join_into_a_sequence)
{
    expect_output("\033\033]52;;\a]52;c;QQ==", "]52;c;QQ==");
    expect_output("\033]5\033\033]52;;\a2;c;QQ==", "2;c;QQ==");
    expect_output("\033]5\033", "");
    expect_output("\033Pq\033]5\033\\\033P2;", "\033Pq\033\\\033]5\033\\\033P2;");
    expect_output("\342\200\23552;c;QQ==", "\342\200\23552\030;c;QQ==");
}

TEST(other_output_is_unchanged)
{
    static const char *const pieces[] = {
        "a",
        "52",
        ";c",
        "\r\n",
        "é",
        "\302\240",
        "”x",
        "Ýx",
        "日",
        "\220V",
        "\033[31m",
        "\033(B",
        "\0337",
        "\033]104\a",
        "\033]0;é\033\\",
        "\033]520;\a",
        "\033]P0ffffff",
        "\033P$qm\033\\",
        "\033_Gi=1\033\\",
        "\033]1337;File=:\a",
    };
    AUTO_BUF Buf text = {0};
    for (int round = 0; round < 500; round++) {
        random_text(&text, pieces, COUNT(pieces), 8);
        expect_output(buf_text(&text), buf_text(&text));
    }
}

TEST(a_report_never_reaches_the_command_however_it_is_cut)
{
    static const char *const reports[] = {"a\033]52;c;QQ==\ab", "a\033\033]5522;QQ==\033\\b",
                                          "a\23552;c;QQ==\234b", "a\033]52;c;QQ==\003b"};
    for (size_t i = 0; i < COUNT(reports); i++)
        for (size_t piece = 1; piece <= strlen(reports[i]); piece++) {
            AUTO_BUF Buf out = {0};
            run(clipboard_filter_input, reports[i], piece, &out);
            assert_null(strpbrk(buf_text(&out), "Q;"));
            assert_true(out.data[0] == 'a' && out.data[out.size - 1] == 'b');
        }
}

TEST(keys_pass_at_once)
{
    static const char *const keys[] = {"\033", "\033\033", "\033]", "\033]5x", "\033[A", "”52;"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        AUTO_BUF Buf out = {0};
        run(clipboard_filter_input, keys[i], 2, &out);
        assert_string_equal(buf_text(&out), keys[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clipboard_sequences_are_left_out),
        cmocka_unit_test(a_malformed_start_is_left_out_and_the_rest_is_text),
        cmocka_unit_test(what_is_left_does_not_join_into_a_sequence),
        cmocka_unit_test(other_output_is_unchanged),
        cmocka_unit_test(a_report_never_reaches_the_command_however_it_is_cut),
        cmocka_unit_test(keys_pass_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
