#include "unit.h"

#include "base/path.h"

/* "-" and " " sort before "/" as bytes, which is what path_compare must not do. */
static const char *random_path(Arena *arena)
{
    static const char *const pieces[] = {"/", "/", "/", "a", "a", "-", " ", ".", "..", "\xff"};
    AUTO_BUF Buf text = {0};
    random_text(&text, pieces, COUNT(pieces), 10);
    return arena_printf(arena, "/%s", buf_text(&text));
}

static const char *random_clean_path(Arena *arena)
{
    return path_clean(arena, random_path(arena));
}

TEST(within_goes_by_whole_components)
{
    assert_true(path_within("/a", "/a"));
    assert_true(path_within("/a/b", "/a"));
    assert_true(path_within("/a", "/"));
    assert_true(path_within("/", "/"));
    assert_false(path_within("/ab", "/a"));
    assert_false(path_within("/a", "/a/b"));
    assert_false(path_within("/a", ""));
}

TEST(paths_are_taken_apart_and_joined)
{
    AUTO_ARENA Arena arena = {0};
    assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_string_equal(path_below("/a", "/"), "a");
    assert_string_equal(path_name("/a/b"), "b");
    assert_string_equal(path_name("b"), "b");
    assert_string_equal(path_parent(&arena, "/a/b"), "/a");
    assert_string_equal(path_parent(&arena, "/a"), "/");
    assert_string_equal(path_parent(&arena, "/"), "/");
    assert_string_equal(path_join(&arena, "/", "a"), "/a");
    assert_string_equal(path_join(&arena, "/a", "/b"), "/b");
    assert_string_equal(path_join(&arena, "/a", ""), "/a");
    assert_string_equal(path_move(&arena, "/a/b", "/a", "/"), "/b");
}

TEST(cleaning_goes_by_the_letter)
{
    static const char *const cases[][2] = {
        {"/", "/"},         {"//a//b/", "/a/b"}, {"/a/./b/.", "/a/b"},     {"/a/../b", "/b"},
        {"/../../a", "/a"}, {"/a/b/../..", "/"}, {"/.../..a", "/.../..a"},
    };
    AUTO_ARENA Arena arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(path_clean(&arena, cases[i][0]), cases[i][1]);
}

TEST(a_cleaned_path_is_clean_and_stays_so)
{
    AUTO_ARENA Arena arena = {0};
    for (int round = 0; round < 5000; round++) {
        const char *clean = random_clean_path(&arena);
        const char *closed = path_join(&arena, clean, "x");
        assert_int_equal(clean[0], '/');
        assert_false(strstr(closed, "//") || strstr(closed, "/./") || strstr(closed, "/../"));
        assert_string_equal(path_clean(&arena, clean), clean);
        assert_string_equal(path_join(&arena, path_parent(&arena, clean), path_name(clean)), clean);
    }
}

TEST(moving_there_and_back_changes_nothing)
{
    AUTO_ARENA Arena arena = {0};
    for (int round = 0; round < 5000; round++) {
        const char *here = random_clean_path(&arena);
        const char *there = random_clean_path(&arena);
        const char *path = path_join(&arena, here, random_clean_path(&arena) + 1);
        const char *moved = path_move(&arena, path, here, there);
        assert_true(path_within(moved, there));
        assert_string_equal(path_move(&arena, moved, there, here), path);
    }
}

static int by_path(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

TEST(sorting_puts_a_folder_just_before_all_that_it_holds)
{
    AUTO_ARENA Arena arena = {0};
    const char *paths[500];
    for (size_t i = 0; i < COUNT(paths); i++)
        paths[i] = random_clean_path(&arena);
    qsort((void *)paths, COUNT(paths), sizeof *paths, by_path);
    for (size_t folder = 0; folder < COUNT(paths); folder++) {
        bool left = false;
        for (size_t i = 0; i < COUNT(paths); i++) {
            bool within = path_within(paths[i], paths[folder]);
            assert_int_equal(path_compare(paths[i], paths[folder]) == 0,
                             same(paths[i], paths[folder]));
            assert_false(within && (left || (i < folder && !same(paths[i], paths[folder]))));
            left |= i > folder && !within;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(within_goes_by_whole_components),
        cmocka_unit_test(paths_are_taken_apart_and_joined),
        cmocka_unit_test(cleaning_goes_by_the_letter),
        cmocka_unit_test(a_cleaned_path_is_clean_and_stays_so),
        cmocka_unit_test(moving_there_and_back_changes_nothing),
        cmocka_unit_test(sorting_puts_a_folder_just_before_all_that_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
