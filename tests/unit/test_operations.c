#include "unit.h"

#include "workspace/operation.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_is_one_that_the_front_ends_can_serve),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
