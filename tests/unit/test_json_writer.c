#include "unit.h"

#include "base/json_writer.h"
#include "base/text.h"

static bool gather(void *all, Buf *text)
{
    buf_add(all, text->data, text->size);
    buf_resize(text, 0);
    return true;
}

static void check_against_jansson(const Buf *data)
{
    AUTO_BUF Buf encoded = {0};
    base64_add(&encoded, buf_text(data), data->size);
    AUTO_JSON json_t *value =
        json_pack("{si s{so} ss}", "n", 1, "in\"ner", "text",
                  json_text_sized(buf_text(data), data->size), "base64", buf_text(&encoded));
    AUTO_BUF Buf expected = {0};
    json_add(&expected, value, false);

    AUTO_BUF Buf all = {0};
    AUTO_JSON_WRITER JsonWriter writer = {.flush = gather, .context = &all};
    json_write_open(&writer, NULL, json_pack("{si}", "n", 1));
    json_write_open(&writer, "in\"ner", json_object());
    assert_int_equal(json_write_text(&writer, "text", buf_text(data), data->size),
                     utf8_is_valid(buf_text(data), data->size));
    json_write_close(&writer);
    json_write_base64(&writer, "base64", buf_text(data), data->size);
    json_write_close(&writer);
    assert_true(writer.text.capacity < MIB);
    gather(&all, &writer.text);
    assert_string_equal(buf_text(&all), buf_text(&expected));
}

TEST(it_writes_what_jansson_would)
{
    AUTO_BUF Buf data = {0};
    for (int round = 0; round < 2000; round++) {
        (round % 2 ? random_bytes : random_awkward_text)(&data, round < 6 ? 300000 : 40);
        check_against_jansson(&data);
    }
}

TEST(a_character_may_straddle_two_pieces)
{
    for (int shift = 0; shift < 6; shift++) {
        AUTO_BUF Buf data = {0};
        buf_printf(&data, "%*s", shift, "");
        for (int i = 0; i < 20000; i++)
            buf_puts(&data, shift < 4 ? "🐇" : "é");
        check_against_jansson(&data);
    }
}

TEST(every_start_of_a_character_is_judged_as_the_decoder_does)
{
    AUTO_BUF Buf data = {0};
    for (int first = 0x7f; first < 256; first++)
        for (int second = 0x7f; second <= 0xc0; second++)
            buf_printf(&data, "%c%c\x80\xbf %c%c\xbf ", first, second, first, second);
    check_against_jansson(&data);
}

static bool refuse(void *calls, Buf *text UNUSED)
{
    ++*(int *)calls;
    return false;
}

TEST(a_failed_flush_ends_the_work)
{
    static const char zeros[MIB];
    int calls = 0;
    AUTO_JSON_WRITER JsonWriter writer = {.flush = refuse, .context = &calls};
    json_write_open(&writer, NULL, json_object());
    json_write_text(&writer, "a", zeros, sizeof zeros);
    json_write_base64(&writer, "b", zeros, sizeof zeros);
    assert_true(writer.text.failed && calls == 1 && writer.text.size < MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_writes_what_jansson_would),
        cmocka_unit_test(a_character_may_straddle_two_pieces),
        cmocka_unit_test(every_start_of_a_character_is_judged_as_the_decoder_does),
        cmocka_unit_test(a_failed_flush_ends_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
