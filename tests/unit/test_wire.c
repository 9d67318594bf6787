#include "unit.h"

#include <sys/socket.h>

#include "base/io.h"
#include "os/socket.h"
#include "wire/protocol.h"

typedef struct {
    int ends[2];
} Link;

static Link link_new(void)
{
    Link link;
    assert_int_equal(socket_pair(SOCK_STREAM, link.ends), 0);
    return link;
}

static void link_close(Link *link)
{
    close_fd(&link->ends[0]);
    close_fd(&link->ends[1]);
}

static void receive_sample_exec(Frame *frame)
{
    CLEANUP(link_close) Link link = link_new();
    const char *words[] = {"printf", "", "caf\xe9", "A=b"};
    Exec exec = {.traits = {.streams = {STREAM_NULL, STREAM_FD}, .limits.memory = GIB},
                 .cwd = "/work",
                 .argv = {words, 3},
                 .env = {words + 3, 1},
                 .fds = {-1, STDERR_FILENO, -1, -1}};
    assert_int_equal(exec_send(link.ends[0], &exec), 0);
    assert_int_equal(frame_receive(link.ends[1], frame, WIRE_MAX_EXEC, 0), 0);
}

TEST(a_command_arrives_as_it_was_sent)
{
    AUTO_FRAME Frame frame = {0};
    receive_sample_exec(&frame);
    CLEANUP(exec_free) Exec exec;
    assert_int_equal(exec_read(&frame, &exec), 0);
    assert_int_equal(exec.argv.count, 3);
    assert_string_equal(exec.argv.items[2], "caf\xe9");
    assert_null(exec.argv.items[3]);
    assert_string_equal(exec.env.items[0], "A=b");
    assert_int_equal(exec.traits.limits.memory, GIB);
    assert_true(exec.fds[0] < 0 && exec.fds[1] >= 0 && exec.fds[2] < 0);
}

TEST(a_damaged_command_is_refused_or_stays_within_its_frame)
{
    for (int round = 0; round < 3000; round++) {
        AUTO_FRAME Frame frame = {0};
        receive_sample_exec(&frame);
        Buf *body = &frame.body;
        bool is_cut = random_below(2);
        if (is_cut)
            buf_resize(body, random_below(body->size));
        else
            body->data[random_below(body->size)] = (char)random_below(256);
        CLEANUP(exec_free) Exec exec;
        if (exec_read(&frame, &exec) < 0)
            continue;
        assert_false(is_cut);
        vec_each (word, &exec.argv)
            assert_true(*word >= body->data && *word + strlen(*word) < body->data + body->size);
    }
}

TEST(a_frame_may_arrive_in_any_pieces)
{
    for (int round = 0; round < 300; round++) {
        CLEANUP(link_close) Link link = link_new();
        AUTO_BUF Buf body = {0};
        AUTO_BUF Buf bytes = {0};
        random_bytes(&body, 100);
        buf_add(&bytes, (uint32_t[]){7, (uint32_t)body.size}, 2 * sizeof(uint32_t));
        buf_add(&bytes, buf_text(&body), body.size);
        AUTO_FRAME Frame frame = {0};
        for (size_t sent = 0; sent < bytes.size;) {
            size_t step = 1 + random_below(bytes.size - sent);
            assert_int_equal(write_all(link.ends[0], bytes.data + sent, step), 0);
            sent += step;
            assert_int_equal(frame_receive_some(link.ends[1], &frame, 100), sent == bytes.size);
        }
        assert_int_equal(frame.head.type, 7);
        assert_memory_equal(buf_text(&frame.body), buf_text(&body), body.size + 1);
    }
}

TEST(an_oversized_frame_is_refused_before_its_body)
{
    CLEANUP(link_close) Link link = link_new();
    assert_int_equal(write_all(link.ends[0], (uint32_t[]){1, UINT32_MAX}, 2 * sizeof(uint32_t)), 0);
    AUTO_FRAME Frame frame = {0};
    assert_int_equal(frame_receive(link.ends[1], &frame, MIB, 0), -1);
    assert_int_equal(errno, EMSGSIZE);
    assert_int_equal(frame.body.capacity, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_arrives_as_it_was_sent),
        cmocka_unit_test(a_damaged_command_is_refused_or_stays_within_its_frame),
        cmocka_unit_test(a_frame_may_arrive_in_any_pieces),
        cmocka_unit_test(an_oversized_frame_is_refused_before_its_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
