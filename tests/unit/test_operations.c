#include "unit.h"

/* cmocka has a function of this name too. */
#define print_error cli_print_error
#include "cli/subcommands.h"

TEST(each_row_is_one_that_the_front_ends_can_serve)
{
    for (const Operation *row = operations; row->name; row++) {
        assert_ptr_equal(operation_find(row->name), row);
        assert_true(!row->check || row->needs == NEEDS_STOPPED);
        assert_true(!row->http.type || row->needs < NEEDS_KEEPER);
        assert_true(!row->usage || (row->summary && row->example));
        assert_true(row->usage || (!row->flags && !row->show));
    }
}

TEST(the_number_of_words_follows_from_the_usage)
{
    static const struct {
        const char *name;
        int least;
        int most;
    } expected[] = {{"ls", 0, 0},   {"ps", 1, 1},    {"kill", 2, 2},     {"stop", 1, -1},
                    {"undo", 0, 1}, {"diff", 0, -1}, {"snapshot", 1, 2}, {"allow", 1, -1}};
    Error err;
    for (size_t i = 0; i < COUNT(expected); i++) {
        const Subcommand *subcommand = subcommand_find(expected[i].name, &err);
        assert_non_null(subcommand);
        assert_int_equal(subcommand->min_words, expected[i].least);
        assert_int_equal(subcommand->max_words, expected[i].most);
    }
    assert_null(subcommand_find("job.start", &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_is_one_that_the_front_ends_can_serve),
        cmocka_unit_test(the_number_of_words_follows_from_the_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
