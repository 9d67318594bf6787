/* The pure parts of the file tools, each against a slow and simple model. */
#include <fnmatch.h>

#include "helper/builtin/pattern.h"
#include "tools/files/hits.h"
#include "tools/files/image.h"
#include "tools/files/replace.h"
#include "unit.h"

static bool matches(const char *text, const char *path)
{
    AUTO_PATTERN Pattern pattern = {0};
    assert_int_equal(pattern_compile(&pattern, text), 0);
    return pattern_matches_path(&pattern, path);
}

TEST(names_match_as_with_fnmatch)
{
    static const char *const elements[] = {"a",    "b",    "*a",    "?",  "b*",
                                           "[ab]", "[!a]", "[a-c]", "\\*"};
    static const char *const letters[] = {"a", "b", "c", "*"};
    AUTO_BUF Buf pattern = {0};
    AUTO_BUF Buf name = {0};
    for (int round = 0; round < 20000; round++) {
        random_text(&pattern, elements, COUNT(elements), 4);
        random_text(&name, letters, COUNT(letters), 5);
        if (pattern.size > 0 && name.size > 0)
            assert_int_equal(matches(pattern.data, name.data),
                             fnmatch(pattern.data, name.data, 0) == 0);
    }
}

TEST(patterns_have_depth_braces_and_characters)
{
    assert_true(matches("**/a", "a") && matches("**/a", "x/y/a") && !matches("*/a", "x/y/a"));
    assert_true(matches("a/**/**/b", "a/b") && matches("a/**", "a/b/c") && !matches("a/**", "a"));
    assert_true(matches("{a,b/{c,d}}.x", "b/d.x") && matches("a{,b}", "a"));
    assert_true(matches("{a}", "{a}") && matches("{a,b", "{a,b") && matches("[", "["));
    assert_true(matches("?", "日") && matches("[à-ï]", "é") && !matches("??", "é"));
    assert_false(matches("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b",
                         "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"));
}

TEST(any_pattern_compiles_or_is_too_large)
{
    static const char *const pieces[] = {"{", "}", ",", "\\", "/",   "**",
                                         "[", "]", "!", "-",  "\xc3"};
    AUTO_BUF Buf text = {0};
    for (int round = 0; round < 20000; round++) {
        AUTO_PATTERN Pattern pattern = {0};
        random_text(&text, pieces, COUNT(pieces), 14);
        if (pattern_compile(&pattern, buf_text(&text)) == 0)
            pattern_matches_path(&pattern, "a/-/\xc3");
        else
            assert_int_equal(errno, E2BIG);
    }
    /* This one would take seconds to compile. */
    AUTO_PATTERN Pattern pattern = {0};
    buf_resize(&text, 0);
    for (int count = 0; count < 4009; count++)
        buf_puts(&text, count < 4000 ? "{" : "{a,b}");
    assert_true(pattern_compile(&pattern, buf_text(&text)) < 0 && errno == E2BIG);
}

/* Each text is some characters of Shift-JIS, among them one whose second byte is a backslash. */
TEST(an_edit_in_an_unknown_encoding_splits_no_character)
{
    static const char *const characters[] = {"\\", "a", " ", "\x95\\", "\x83\x61", "\x93\xfa"};
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF Buf text = {0};
        AUTO_BUF Buf expected = {0};
        AUTO_BUF Buf actual = {0};
        const char *old = characters[random_below(3)];
        for (size_t left = random_below(8); left > 0; left--) {
            const char *character = characters[random_below(COUNT(characters))];
            buf_puts(&text, character);
            buf_puts(&expected, character == old ? "new" : character);
        }
        Replacement replacement = {old, "new", .all = true, .is_opaque = true, .most_size = 100};
        Error err;
        if (replace_text(&actual, &text, &replacement, &err) == 0)
            assert_string_equal(buf_text(&actual), buf_text(&expected));
        else if (strstr(buf_text(&text), old))
            assert_true(same(err.code, "encoding") && *old != ' ');
    }
}

static void add_with_crlf(Buf *out, const char *text)
{
    for (const char *at = text; *at; at++)
        buf_printf(out, "%s%c", *at == '\n' ? "\r" : "", *at);
}

static void add_replaced(Buf *out, const char *text, const char *old, const char *new)
{
    for (const char *match; (match = strstr(text, old)); text = match + strlen(old))
        buf_printf(out, "%.*s%s", (int)(match - text), text, new);
    buf_puts(out, text);
}

TEST(an_edit_of_crlf_text_is_that_of_its_lf_twin)
{
    static const char *const pieces[] = {"a", "b", "\n"};
    for (int round = 0; round < 20000; round++) {
        Buf all[7] = {0};
        Buf *text = all, *old = all + 1, *new = all + 2, *twin = all + 3;
        Buf *plain = all + 4, *expected = all + 5, *actual = all + 6;
        random_text(text, pieces, COUNT(pieces), 12);
        buf_puts(text, "\nb");
        random_text(old, pieces, COUNT(pieces), 2);
        buf_puts(old, pieces[random_below(COUNT(pieces))]);
        random_text(new, pieces, COUNT(pieces), 3);
        add_with_crlf(twin, text->data);
        add_replaced(plain, text->data, old->data, buf_text(new));
        add_with_crlf(expected, buf_text(plain));

        Error err;
        Replacement replacement = {old->data, buf_text(new), .all = true, .most_size = MIB};
        bool done = replace_text(actual, twin, &replacement, &err) == 0;
        assert_int_equal(done, strstr(text->data, old->data) != NULL);
        if (done)
            assert_string_equal(buf_text(actual), buf_text(expected));
        for (size_t i = 0; i < COUNT(all); i++)
            buf_free(&all[i]);
    }
}

static void assert_edit(const char *before, const char *old, const char *new, const char *after)
{
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf out = {0};
    Error err;
    buf_puts(&text, before);
    assert_int_equal(replace_text(&out, &text, &(Replacement){old, new, true, MIB}, &err), 0);
    assert_string_equal(buf_text(&out), after);
}

TEST(mixed_line_ends_stay_mixed_unless_they_are_named)
{
    assert_edit("a\nb\r\na\r\nb\n", "a", "x\ny", "x\ny\nb\r\nx\r\ny\r\nb\n");
    assert_edit("a\r\nb\r\n", "\r\n", "\n", "a\nb\n");
}

TEST(search_output_reads_the_same_in_any_pieces)
{
    static const char output[] = "./a\nb\0001:x\r\n./a\nb\0002-y\n./c\00012:z:1\n";
    for (size_t cut = 0; cut < sizeof output; cut++) {
        Hits hits = {.limit = 9, .context = 1, .prefix = "p/", .found = json_array()};
        assert_true(hits_take(&hits, output, cut));
        assert_true(hits_take(&hits, output + cut, sizeof output - 1 - cut));
        assert_string_equal(hits.text.data, "p/a\\x0ab:1:x\np/a\\x0ab-2-y\n--\np/c:12:z:1\n");
        hits_free(&hits);
    }
}

TEST(a_damaged_image_is_never_read_past_its_end)
{
    static const char *const starts[] = {"\x89PNG\r\n\x1a\n....IHDR", "\xff\xd8\xff", "GIF8",
                                         "RIFF....WEBPVP8X", "RIFF....WEBPVP8 "};
    AUTO_BUF Buf rest = {0};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF Buf content = {0};
        random_bytes(&rest, 20);
        buf_puts(&content, starts[random_below(COUNT(starts))]);
        buf_add(&content, buf_text(&rest), rest.size);
        AUTO_JSON json_t *reply = reply_new(&(Buf){0}, json_pack("{s[]}", "images"));
        Error err;
        bool shown = image_attach(reply, "a", &content, &err) == 0;
        assert_int_equal(json_array_size(json_object_get(reply, "content")), 1 + shown);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_match_as_with_fnmatch),
        cmocka_unit_test(patterns_have_depth_braces_and_characters),
        cmocka_unit_test(any_pattern_compiles_or_is_too_large),
        cmocka_unit_test(an_edit_in_an_unknown_encoding_splits_no_character),
        cmocka_unit_test(an_edit_of_crlf_text_is_that_of_its_lf_twin),
        cmocka_unit_test(mixed_line_ends_stay_mixed_unless_they_are_named),
        cmocka_unit_test(search_output_reads_the_same_in_any_pieces),
        cmocka_unit_test(a_damaged_image_is_never_read_past_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
