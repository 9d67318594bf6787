/* Whom a sweep would signal. Nothing here sends a signal. */
#include "unit.h"

#include "helper/init/call.h"
#include "os/tree.h"

static bool would_signal(uint64_t mark, const Service *service)
{
    return call_owns(&(Call){.mark = mark}, mark, service);
}

TEST(no_command_owns_the_mark_of_the_hosts_processes)
{
    const Setup setup = {0};
    const Service service = {.setup = &setup};
    assert_false(would_signal(mark_of(0), &service));
    assert_false(would_signal(RLIM_INFINITY, &service));
    assert_false(would_signal(0, &service));
}

TEST(only_pid_1_owns_every_process_whatever_it_was_told)
{
    const Setup setup = {.traits.single = true};
    const Service service = {.setup = &setup, .is_alone = true};
    assert_int_equal(would_signal(mark_of(0), &service), getpid() == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_command_owns_the_mark_of_the_hosts_processes),
        cmocka_unit_test(only_pid_1_owns_every_process_whatever_it_was_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
