#include "unit.h"

#include <stdio.h>

#include "base/arena.h"
#include "base/vec.h"

TEST(an_empty_buf_is_an_empty_string)
{
    Buf buf = {0};
    buf_add(&buf, NULL, 0);
    buf_drop_front(&buf, 0);
    assert_string_equal(buf_text(&buf), "");
    AUTO_FREE char *taken = buf_take(&buf);
    assert_string_equal(taken, "");
}

TEST(a_buf_follows_a_plain_array)
{
    static char model[1 << 18];
    size_t size = 0;
    AUTO_BUF Buf buf = {0};
    AUTO_BUF Buf piece = {0};
    for (int round = 0; round < 2000; round++) {
        size_t step = random_below(8);
        if (step == 0) {
            size_t dropped = random_below(size + 1);
            buf_drop_front(&buf, dropped);
            size -= dropped;
            memmove(model, model + dropped, size);
        } else if (step == 1) {
            buf_printf(&buf, "%*d", round % 100, round);
            size += (size_t)snprintf(model + size, 128, "%*d", round % 100, round);
        } else {
            random_bytes(&piece, 100);
            buf_add(&buf, piece.data, piece.size);
            memcpy(model + size, buf_text(&piece), piece.size);
            size += piece.size;
        }
        model[size] = '\0';
        assert_int_equal(buf.size, size);
        assert_memory_equal(buf_text(&buf), model, size + 1);
    }
}

TEST(a_buf_remembers_running_out_of_memory)
{
    Buf buf = {0};
    buf_puts(&buf, "kept");
    assert_null(buf_room(&buf, SIZE_MAX - 2));
    buf_puts(&buf, " and lost");
    assert_true(buf.failed);
    assert_string_equal(buf_text(&buf), "kept");
    assert_null(buf_take(&buf));
    assert_false(buf.failed);
}

TEST(arena_memory_is_zeroed_aligned_and_never_shared)
{
    AUTO_ARENA Arena arena = {0};
    unsigned char *blocks[200];
    size_t sizes[COUNT(blocks)];
    for (size_t i = 0; i < COUNT(blocks); i++) {
        sizes[i] = random_below(i % 10 ? 300 : 20000);
        blocks[i] = arena_alloc(&arena, sizes[i]);
        assert_int_equal((uintptr_t)blocks[i] % _Alignof(max_align_t), 0);
        for (size_t at = 0; at < sizes[i]; at++)
            assert_int_equal(blocks[i][at], 0);
        memset(blocks[i], (int)i, sizes[i]);
    }
    for (size_t i = 0; i < COUNT(blocks); i++)
        for (size_t at = 0; at < sizes[i]; at++)
            assert_int_equal(blocks[i][at], i);
}

TEST(arena_strings_are_terminated)
{
    AUTO_ARENA Arena arena = {0};
    assert_string_equal(arena_copy(&arena, ""), "");
    assert_string_equal(arena_slice(&arena, "rabbit", 3), "rab");
    assert_string_equal(arena_printf(&arena, "%s-%d", "run", 7), "run-7");
    assert_int_equal(strlen(arena_printf(&arena, "%30000d", 1)), 30000);
}

TEST(an_arena_refuses_a_size_that_would_wrap)
{
    AUTO_ARENA Arena arena = {0};
    for (size_t less = 0; less < 64; less++)
        assert_null(arena_alloc(&arena, SIZE_MAX - less));
    assert_true(arena.failed);
}

static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

TEST(a_vector_keeps_and_sorts_its_items)
{
    VEC(int) numbers = {0};
    vec_sort(&numbers, by_value);
    for (int i = 0; i < 1000; i++)
        assert_true(vec_push(&numbers, i * 7 % 1000));
    vec_sort(&numbers, by_value);
    int expected = 0;
    vec_each (number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1000);
    vec_free(&numbers);
    assert_int_equal(numbers.count, 0);
}

TEST(a_vector_refuses_a_size_that_would_wrap)
{
    size_t capacity = SIZE_MAX / 16;
    bool failed = false;
    assert_null(vec_grow(NULL, capacity, &capacity, 16, &failed));
    assert_true(failed);
}

TEST(strings_are_found_whole)
{
    AUTO_VEC Strings strings = {0};
    assert_false(strings_contain(&strings, ""));
    vec_push(&strings, "hutch");
    assert_true(strings_contain(&strings, "hutch"));
    assert_false(strings_contain(&strings, "hut"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_buf_is_an_empty_string),
        cmocka_unit_test(a_buf_follows_a_plain_array),
        cmocka_unit_test(a_buf_remembers_running_out_of_memory),
        cmocka_unit_test(arena_memory_is_zeroed_aligned_and_never_shared),
        cmocka_unit_test(arena_strings_are_terminated),
        cmocka_unit_test(an_arena_refuses_a_size_that_would_wrap),
        cmocka_unit_test(a_vector_keeps_and_sorts_its_items),
        cmocka_unit_test(a_vector_refuses_a_size_that_would_wrap),
        cmocka_unit_test(strings_are_found_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
