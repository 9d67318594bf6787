#include "unit.h"

#include "tools/run/redraw.h"

TEST(output_is_left_as_a_terminal_would_leave_it)
{
    static const char *const cases[][2] = {
        {"1%\r50%\r100%\ndone\n", "100%\ndone\n"},
        {"a\r\nb\r\n", "a\nb\n"},
        {"longer\rab", "abnger"},
        {"longer\r\033[Kab", "ab"},
        {"longer\033[2K\033[1Gab", "ab"},
        {"日本語\rx", "x本語"},
        {"|\b/\b-\b\\\bok", "ok"},
        {"\033[1;31mred\033[0m \033[38;2;1;2;3mtoo\033(B\033[m", "red too"},
        {"\033]8;;https://example.com\033\\link\033]8;;\033\\ \033]0;title\a.", "link ."},
        {"a 1\nb 1\n\033[2Aa 2\nb 2\n", "a 2\nb 2\n"},
        {"keep\nx\ny\n\033[2F\033[Jend\n", "keep\nend\n"},
        {"one\033[2J\033[Htwo", "one\ntwo"},
        {"a\033[3Cb", "a   b"},
        {"\033]never ends\nkept\033[", "never ends\nkept"},
        {"\xff\xfe\r\xfd", "\xfd\xfe"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF Buf seen = {0};
        redraw_add(&seen, cases[i][0], strlen(cases[i][0]));
        assert_string_equal(buf_text(&seen), cases[i][1]);
    }
}

TEST(colours_alone_change_no_text)
{
    static const char *const pieces[] = {"a", "é", "\n", "\n\n\n", "\t", "\xff", " "};
    for (int round = 0; round < 200; round++) {
        AUTO_BUF Buf plain = {0};
        AUTO_BUF Buf coloured = {0};
        AUTO_BUF Buf seen = {0};
        for (size_t count = random_below(600); count > 0; count--) {
            const char *piece = pieces[random_below(COUNT(pieces))];
            buf_puts(&plain, piece);
            buf_printf(&coloured, "%s%s", random_below(3) ? "" : "\033[32m", piece);
        }
        redraw_add(&seen, buf_text(&coloured), coloured.size);
        assert_string_equal(buf_text(&seen), buf_text(&plain));
    }
}

TEST(no_sequence_is_left_and_none_makes_much_text)
{
    static const char *const pieces[] = {"\033", "[",  "]",  "9999", "1", "2",
                                         "A",    "B",  "C",  "G",    "H", "J",
                                         "K",    "\r", "\n", "\b",   "x", "\033[9999Cx"};
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF Buf text = {0};
        AUTO_BUF Buf seen = {0};
        random_text(&text, pieces, COUNT(pieces), 300);
        redraw_add(&seen, buf_text(&text), text.size);
        assert_false(redraw_is_needed(&seen));
        assert_true(seen.size <= 2 * text.size + KIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_is_left_as_a_terminal_would_leave_it),
        cmocka_unit_test(colours_alone_change_no_text),
        cmocka_unit_test(no_sequence_is_left_and_none_makes_much_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
