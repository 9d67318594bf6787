#include "unit.h"

#include <regex.h>

#include "base/text.h"
#include "net/relay/tls/body.h"
#include "net/secrets/placeholder.h"
#include "net/secrets/source.h"

#define VALUE "abab/ab+c"
#define STAND_IN "XXXXXXXXXXXXXXXX"

static Buf scrub_in_pieces(const Buf *text, size_t most)
{
    CLEANUP(scrubber_free) Scrubber scrubber = {0};
    Buf out = {0};
    scrubber_add_secret(&scrubber, VALUE, STAND_IN);
    scrubber_add_secret(&scrubber, "bab/ab", "YYYYYY");
    for (Slice rest = slice_of(text); rest.size > 0;) {
        size_t size = 1 + random_below(most);
        scrubber_run(&scrubber, slice_take(&rest, MIN(size, rest.size)), false, &out);
    }
    scrubber_run(&scrubber, (Slice){0}, true, &out);
    return out;
}

TEST(how_a_reply_is_cut_changes_nothing)
{
    static const char *const pieces[] = {
        "a", "b", "ab", "/", "/ab", "+c", VALUE, "abab\\/ab+c", "abab%2Fab%2Bc", " "};
    for (int round = 0; round < 3000; round++) {
        AUTO_BUF Buf text = {0};
        random_text(&text, pieces, COUNT(pieces), 12);
        AUTO_BUF Buf whole = scrub_in_pieces(&text, 1 << 20);
        AUTO_BUF Buf cut = scrub_in_pieces(&text, 4);
        assert_string_equal(buf_text(&cut), buf_text(&whole));
        assert_null(strstr(buf_text(&whole), "bab/ab"));
        assert_null(strstr(buf_text(&whole), "abab\\/ab+c"));
        assert_null(strstr(buf_text(&whole), "abab%2Fab%2Bc"));
    }
}

TEST(base64_is_caught_at_every_offset)
{
    for (int offset = 0; offset < 6; offset++) {
        AUTO_BUF Buf plain = {0};
        AUTO_BUF Buf encoded = {0};
        buf_printf(&plain, "%.*s" VALUE "...", offset, "......");
        base64_add(&encoded, plain.data, plain.size);
        AUTO_BUF Buf out = scrub_in_pieces(&encoded, 3);
        assert_contains(buf_text(&out), "WFhYWFhY");
        encoded.data[offset * 4 / 3 + 9] = '\0';
        assert_null(strstr(buf_text(&out), encoded.data + offset * 4 / 3 + 2));
    }
}

TEST(what_is_held_back_tells_nothing_of_the_secret)
{
    static const char *const cases[][4] = {
        /* The value, its placeholder, a piece, and what goes out at once. */
        {"k_secret", "k_XXXXXX", "one k_sec", "one "},
        {"k_secret", "k_XXXXXX", "one k_not", "one "},
        {"k_secret", "k_XXXXXX", "one two", "one two"},
        {"secret", "XXXXXX", "one sec", "one "},
        {"secret", "XXXXXX", "one not", "one "},
        {"secret", "XXXXXX", "one sec\n", "one sec\n"},
        {"s e!cret", "XXXXXXXX", "one\ns e!", "one\n"},
        {"s e!cret", "XXXXXXXX", "one\nn o?", "one\n"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        CLEANUP(scrubber_free) Scrubber scrubber = {0};
        AUTO_BUF Buf out = {0};
        scrubber_add_secret(&scrubber, cases[at][0], cases[at][1]);
        scrubber_run(&scrubber, (Slice){cases[at][2], strlen(cases[at][2])}, false, &out);
        assert_string_equal(buf_text(&out), cases[at][3]);
        scrubber_run(&scrubber, (Slice){0}, true, &out);
        assert_string_equal(buf_text(&out), cases[at][2]);
    }
}

TEST(a_websockets_frame_keeps_its_size)
{
    static const char frames[] = "\x81\x7e\0\x09" VALUE "\x89\0\x81\2ab";
    static const char wanted[] = "\x81\x7e\0\x09XXXXXXXXX\x89\0\x81\2ab";
    CLEANUP(scrubber_free) Scrubber scrubber = {0};
    AUTO_BUF Buf out = {0};
    CLEANUP(body_clear) Body body = {&scrubber, &out};
    scrubber_add_secret(&scrubber, VALUE, STAND_IN);
    for (size_t at = 0; at < sizeof frames - 1; at++)
        body_add_frames(&body, (Slice){frames + at, 1});
    assert_int_equal(out.size, sizeof wanted - 1);
    assert_memory_equal(out.data, wanted, out.size);
}

static Buf placeholder_for(const char *value, const char *name)
{
    Buf out = {0};
    placeholder_add(&out, value, name, &(Buf){"seed", 4});
    return out;
}

TEST(a_placeholder_has_the_form_of_its_value)
{
    static const char *const cases[][2] = {
        {"sk-ant-api03-madeUp_madeUp-madeUp9", "^sk-ant-api03-[A-Za-z0-9]{21}$"},
        {"AKIAMADEUPMADEUP1234", "^AKIA[A-Z0-9]{16}$"},
        {"0123456789abcdef01234567", "^[a-f0-9]{24}$"},
        {"01234567-89ab-cdef-0123-456789abcdef", "^[a-f0-9]{8}(-[a-f0-9]{4}){3}-[a-f0-9]{12}$"},
        {"eyJhbGci.eyJzdWIi.c2ln", "^eyJ[A-Za-z0-9]+\\.eyJ[A-Za-z0-9]+\\.[A-Za-z0-9]{16}$"},
        {"me:password", "^[a-z0-9]{2}:[a-z0-9]{13}$"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        regex_t form;
        AUTO_BUF Buf placeholder = placeholder_for(cases[at][0], "NAME");
        assert_int_equal(regcomp(&form, cases[at][1], REG_EXTENDED | REG_NOSUB), 0);
        if (regexec(&form, placeholder.data, 0, NULL, 0) != 0)
            fail_msg("%s is not like %s\n", placeholder.data, cases[at][0]);
        regfree(&form);
    }
}

TEST(a_placeholder_tells_nothing_but_the_form)
{
    AUTO_BUF Buf one = placeholder_for("ghp_oneValueOneValue1", "NAME");
    AUTO_BUF Buf other = placeholder_for("ghp_Another-Another_2", "NAME");
    AUTO_BUF Buf renamed = placeholder_for("ghp_oneValueOneValue1", "OTHER");
    assert_string_equal(one.data, other.data);
    assert_string_not_equal(one.data, renamed.data);
}

TEST(a_value_cannot_add_a_header)
{
    static const char *const values[] = {"value1\r\nHost: example.org", "value1\rA", "value\0331",
                                         "valu\303\251s"};
    for (size_t at = 0; at < COUNT(values); at++) {
        Error err;
        AUTO_WIPE Buf value = {0};
        assert_int_equal(
            source_clean("NAME", &(Buf){(char *)values[at], strlen(values[at])}, &value, &err), -1);
        assert_null(strstr(err.message, "value1"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(how_a_reply_is_cut_changes_nothing),
        cmocka_unit_test(base64_is_caught_at_every_offset),
        cmocka_unit_test(what_is_held_back_tells_nothing_of_the_secret),
        cmocka_unit_test(a_websockets_frame_keeps_its_size),
        cmocka_unit_test(a_placeholder_has_the_form_of_its_value),
        cmocka_unit_test(a_placeholder_tells_nothing_but_the_form),
        cmocka_unit_test(a_value_cannot_add_a_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
