#include "unit.h"

#include <poll.h>

#include "os/socket.h"

static void what_is_closed_in_the_background_does_get_closed(void **state UNUSED)
{
    for (int round = 0; round < 50; round++) {
        int ends[2];
        assert_int_equal(pipe_make(ends), 0);
        struct pollfd reader = {.fd = ends[0], .events = POLLIN};
        assert_int_equal(poll(&reader, 1, 0), 0);
        close_in_background(ends[1]);
        /* A collection that was under way misses it. The next starts when any socket is closed. */
        for (int tries = 0; tries < 100 && poll(&reader, 1, 200) == 0; tries++)
            close(socket_make(AF_UNIX, SOCK_DGRAM));
        assert_true(reader.revents & POLLHUP);
        close(ends[0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_closed_in_the_background_does_get_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
