#include "unit.h"

#include <iconv.h>
#include <stdio.h>

#include "base/io.h"
#include "base/text.h"

/* libc's converter is the second opinion on what is UTF-8 and what its UTF-16 is. */
static bool convert(Buf *out, const char *encoding, const Buf *text)
{
    iconv_t converter = iconv_open(encoding, "UTF-8");
    char *from = (char *)buf_text(text);
    size_t left = text->size;
    size_t room = 4 * left + 4;
    buf_resize(out, 0);
    char *to = buf_room(out, room);
    bool whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    buf_resize(out, (size_t)(to - out->data));
    iconv_close(converter);
    return whole;
}

static void assert_same_bytes(const Buf *got, const Buf *wanted)
{
    assert_int_equal(got->size, wanted->size);
    assert_memory_equal(buf_text(got), buf_text(wanted), wanted->size);
}

static void assert_safe_for_a_terminal(const char *text)
{
    assert_true(utf8_is_valid(text, strlen(text)));
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        assert_false(*at < 0x20 || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0));
}

TEST(validity_agrees_with_libc)
{
    static const char *const edges[] = {
        "\x7f", "\x80", "\x8f", "\x90", "\x9f", "\xa0", "\xbf", "\xc1",
        "\xc2", "\xdf", "\xe0", "\xed", "\xef", "\xf0", "\xf4", "\xf5",
    };
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf converted = {0};
    for (int round = 0; round < 30000; round++) {
        random_text(&text, edges, COUNT(edges), 4);
        assert_int_equal(utf8_is_valid(buf_text(&text), text.size),
                         convert(&converted, "UTF-16LE", &text));
    }
}

TEST(cleaning_gives_utf8_and_keeps_what_was)
{
    AUTO_BUF Buf text = {0};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF Buf clean = {0};
        random_awkward_text(&text, 6);
        text_add_clean(&clean, buf_text(&text), text.size);
        assert_true(utf8_is_valid(buf_text(&clean), clean.size));
        if (utf8_is_valid(buf_text(&text), text.size))
            assert_same_bytes(&clean, &text);
    }
    buf_resize(&text, 0);
    text_add_clean(&text, "a\xff\0b", 4);
    assert_memory_equal(text.data, "a\xef\xbf\xbd\0b", 7);
}

TEST(printable_text_cannot_drive_a_terminal)
{
    AUTO_BUF Buf text = {0};
    text_add_printable(&text, "é\033[0m\xc2\x9b\n");
    assert_string_equal(text.data, "é\\x1b[0m\\xc2\\x9b\\x0a");
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF Buf shown = {0};
        random_awkward_text(&text, 8);
        text_add_printable(&shown, buf_text(&text));
        assert_safe_for_a_terminal(buf_text(&shown));
    }
}

TEST(a_shell_reads_back_every_quoted_word)
{
    AUTO_BUF Buf script = {0};
    AUTO_BUF Buf words = {0};
    AUTO_BUF Buf word = {0};
    buf_puts(&script, "printf '%s\\0'");
    for (int round = 0; round < 1000; round++) {
        random_awkward_text(&word, 5);
        buf_add(&words, buf_text(&word), word.size + 1);
        buf_putc(&script, ' ');
        text_add_quoted(&script, buf_text(&word));
    }
    assert_safe_for_a_terminal(script.data);

    setenv("SCRIPT", script.data, 1);
    FILE *shell = popen("exec bash -c \"$SCRIPT\"", "r"); // NOLINT(cert-env33-c)
    AUTO_BUF Buf printed = {0};
    assert_int_equal(read_all(fileno(shell), &printed, MIB), 0);
    assert_int_equal(pclose(shell), 0);
    assert_same_bytes(&printed, &words);
}

TEST(fitted_text_fits_and_keeps_both_ends)
{
    AUTO_BUF Buf middle = {0};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF Buf text = {0};
        random_awkward_text(&middle, 60);
        buf_printf(&text, "<%s>", buf_text(&middle));
        size_t size = 16 + random_below(100);
        AUTO_FREE char *fitted = malloc(size);
        text_fit(fitted, size, text.data);
        assert_true(strlen(fitted) < size);
        assert_true(starts_with(fitted, "<") && ends_with(fitted, ">"));
        assert_safe_for_a_terminal(fitted);
    }
}

TEST(a_file_reads_the_same_in_every_encoding)
{
    static const char *const pieces[] = {"a", "\r\n", "é", "日", "🐇", "\xf4\x8f\xbf\xbf"};
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    AUTO_BUF Buf rest = {0};
    AUTO_BUF Buf saved = {0};
    for (size_t round = 0; round < 1200; round++) {
        AUTO_BUF Buf text = {0};
        AUTO_BUF Buf decoded = {0};
        size_t mark = round % 2 ? 3 : 0;
        random_text(&rest, pieces, COUNT(pieces), 8);
        buf_printf(&text, "%s{%s", mark ? "\xef\xbb\xbf" : "", buf_text(&rest));
        assert_true(convert(&saved, encodings[round % 3], &text));
        assert_true(text_add_decoded(&decoded, saved.data, saved.size));
        assert_string_equal(buf_text(&decoded), text.data + mark);
    }
}

TEST(damaged_utf16_is_refused)
{
    AUTO_BUF Buf out = {0};
    assert_false(text_add_decoded(&out, "\xff\xfe{", 3));
    assert_false(text_add_decoded(&out, "\xff\xfe\x00\xd8", 4));
    assert_false(text_add_decoded(&out, "\xff\xfe\x00\xdc{\0", 6));
    assert_false(text_add_decoded(&out, "\xff\xfe\x00\xd8{\0", 6));
}

TEST(distance_counts_edits)
{
    assert_int_equal(text_distance("timeout", "timeout"), 0);
    assert_int_equal(text_distance("timout", "timeout"), 1);
    assert_int_equal(text_distance("hide", "ride"), 1);
    assert_int_equal(text_distance("", "net"), 3);
    char endless[500] = "";
    memset(endless, 'x', sizeof endless - 1);
    assert_true(text_distance(endless, "net") > 10);
    assert_true(text_distance("net", endless) > 10);
}

TEST(base64_is_the_standard_one)
{
    AUTO_BUF Buf out = {0};
    base64_add(&out, "h", 1);
    base64_add(&out, "hu", 2);
    base64_add(&out, "\xfb\xff\xfe", 3);
    assert_string_equal(out.data, "aA==aHU=+//+");
    assert_true(base64_add_decoded(&out, "aH\r\nU=\n"));
    assert_false(base64_add_decoded(&out, "a"));
    assert_false(base64_add_decoded(&out, "aH*U"));
    assert_false(base64_add_decoded(&out, "aA==aA=="));
}

TEST(base64_returns_every_byte)
{
    AUTO_BUF Buf data = {0};
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF Buf encoded = {0};
        AUTO_BUF Buf decoded = {0};
        random_bytes(&data, 40);
        base64_add(&encoded, data.data, data.size);
        assert_true(base64_add_decoded(&decoded, buf_text(&encoded)));
        assert_same_bytes(&decoded, &data);
    }
}

TEST(a_character_is_decoded_once_it_is_whole)
{
    static const struct {
        const char *text;
        uint32_t point;
    } cases[] = {
        {"a", 'a'}, {"\xc3\xa9", 0xe9}, {"\xe2\x82\xac", 0x20ac}, {"\xf4\x8f\xbf\xbf", 0x10ffff}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t length = strlen(cases[i].text);
        assert_int_equal(utf8_decode(cases[i].text, length), cases[i].point);
        for (size_t size = 0; size <= length; size++)
            assert_int_equal(utf8_unfinished(cases[i].text, size), size % length);
    }
    assert_int_equal(utf8_unfinished("a\x80\x80\x80", 4), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(validity_agrees_with_libc),
        cmocka_unit_test(a_character_is_decoded_once_it_is_whole),
        cmocka_unit_test(cleaning_gives_utf8_and_keeps_what_was),
        cmocka_unit_test(printable_text_cannot_drive_a_terminal),
        cmocka_unit_test(a_shell_reads_back_every_quoted_word),
        cmocka_unit_test(fitted_text_fits_and_keeps_both_ends),
        cmocka_unit_test(a_file_reads_the_same_in_every_encoding),
        cmocka_unit_test(damaged_utf16_is_refused),
        cmocka_unit_test(distance_counts_edits),
        cmocka_unit_test(base64_is_the_standard_one),
        cmocka_unit_test(base64_returns_every_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
