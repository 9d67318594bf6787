#include "unit.h"

#include "base/text.h"
#include "sandbox/capture.h"

static Output capture_in_pieces(const Buf *data, size_t limit)
{
    Capture capture = {.limit = limit};
    for (size_t done = 0; done < data->size;) {
        size_t step = 1 + random_below(MIN(data->size - done, 2 * limit));
        capture_add(&capture, data->data + done, step);
        done += step;
    }
    Output output = {0};
    capture_finish(&capture, &output);
    assert_int_equal(output.total, data->size);
    assert_int_equal(output.truncated, data->size > limit);
    assert_true(output.kept.size <= limit);
    return output;
}

TEST(what_fits_is_kept_whole)
{
    AUTO_BUF Buf data = {0};
    for (int round = 0; round < 2000; round++) {
        size_t limit = 1 + random_below(600);
        random_bytes(&data, limit);
        Output output = capture_in_pieces(&data, limit);
        assert_int_equal(output.kept.size, data.size);
        assert_memory_equal(buf_text(&output.kept), buf_text(&data), data.size + 1);
        buf_free(&output.kept);
    }
}

static void assert_head_and_tail(const char *kept, const Buf *data)
{
    const char *notice = strstr(kept, "\n[... ");
    assert_non_null(notice);
    const char *tail = strstr(notice, "...]\n") + strlen("...]\n");
    size_t head_size = (size_t)(notice - kept);
    assert_memory_equal(kept, data->data, head_size);
    assert_true(ends_with(data->data, tail));
    assert_int_equal(strtoull(notice + strlen("\n[... "), NULL, 10),
                     data->size - head_size - strlen(tail));
}

TEST(a_cut_keeps_both_ends_and_splits_no_character)
{
    static const char *const pieces[] = {"a", "b", "é", "日", "🐇"};
    AUTO_BUF Buf data = {0};
    for (int round = 0; round < 2000; round++) {
        size_t limit = 1 + random_below(600);
        random_text(&data, pieces, COUNT(pieces), 1000);
        Output output = capture_in_pieces(&data, limit);
        assert_true(utf8_is_valid(buf_text(&output.kept), output.kept.size));
        if (output.truncated && limit >= 256)
            assert_head_and_tail(buf_text(&output.kept), &data);
        buf_free(&output.kept);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_fits_is_kept_whole),
        cmocka_unit_test(a_cut_keeps_both_ends_and_splits_no_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
