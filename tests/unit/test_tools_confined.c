/* What hutch-tools may do, and what its host takes from it. */
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tools/confined/channel.h"
#include "tools/confined/confine.h"
#include "wire/frame.h"

enum {
    OPENS_FILES = 1 << 0,
    SEES_FILES = 1 << 1,
    MAKES_SOCKETS = 1 << 2,
    SIGNALS = 1 << 3,
    STARTS_PROGRAMS = 1 << 4,
    FORKS = 1 << 5,
    MAPS_CODE = 1 << 6,
    EVERYTHING = (1 << 7) - 1,
};

static int try_everything(const char *sentinel, pid_t parent)
{
    char *const nothing[] = {NULL};
    /* A folder is no program, and these flags are invalid, so neither call can succeed. */
    execve("/", nothing, nothing);
    int rights = errno == EACCES ? STARTS_PROGRAMS : 0;
    syscall(SYS_clone, 0x800 /* CLONE_SIGHAND without CLONE_VM */, 0, 0, 0, 0);
    rights |= errno == EINVAL ? FORKS : 0;
    rights |= syscall(SYS_openat, AT_FDCWD, sentinel, O_RDONLY) >= 0 ? OPENS_FILES : 0;
    rights |= stat(sentinel, &(struct stat){0}) == 0 ? SEES_FILES : 0;
    rights |= syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0) >= 0 ? MAKES_SOCKETS : 0;
    rights |= syscall(SYS_socket, AF_INET, SOCK_STREAM, 0) >= 0 ? MAKES_SOCKETS : 0;
    rights |= syscall(SYS_kill, parent, 0) == 0 ? SIGNALS : 0;
    long code = syscall(SYS_mmap, NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return rights | (code != -1 ? MAPS_CODE : 0);
}

static int rights_of(bool is_confined)
{
    char sentinel[] = "/tmp/hutch-test-XXXXXX";
    AUTO_CLOSE int file = mkstemp(sentinel);
    assert_int_equal(fchmod(file, 0666), 0);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group,
                is_confined && confine_tools() < 0 ? 255 : try_everything(sentinel, parent));
    int status = -1;
    waitpid(child, &status, 0);
    unlink(sentinel);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(it_keeps_no_right_that_reaches_the_host)
{
    assert_int_equal(rights_of(false), EVERYTHING);
    assert_int_equal(rights_of(true), 0);
}

static json_t *count_call(void *count, const json_t *request UNUSED, Error *err UNUSED)
{
    return json_integer(++*(int *)count);
}

/* The other side asks for a save, and then answers. Returns how many saves were made. */
static int saves_with(ChannelType served, bool is_answered)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    AUTO_BUF Buf body = {0};
    pack_value(&body, json_true());
    assert_int_equal(frame_send(ends[1], ASK_SAVE, &body, NULL, 0), 0);
    assert_int_equal(frame_send(ends[1], CHANNEL_ANSWER, &body, NULL, 0), 0);

    int count = 0;
    HandlerTable loads = {[ASK_LOAD] = count_call};
    HandlerTable saves = {[ASK_SAVE] = count_call};
    Channel channel = {ends[0], .is_host = true};
    Error err;
    AUTO_JSON json_t *answer =
        channel_ask(&channel, ASK_TOOL, json_null(),
                    &(Served){served == ASK_SAVE ? saves : loads, &count}, &err);
    assert_int_equal(answer != NULL, is_answered);
    assert_int_equal(channel.is_broken, !is_answered);
    close(ends[0]);
    close(ends[1]);
    return count;
}

TEST(a_request_out_of_turn_is_not_served_and_ends_the_talk)
{
    assert_int_equal(saves_with(ASK_SAVE, true), 1);
    assert_int_equal(saves_with(ASK_LOAD, false), 0);
}

static json_t *random_value(int depth) // NOLINT(misc-no-recursion)
{
    char bytes[4] = {(char)random_below(256), '\0', (char)random_below(256)};
    json_t *parent = NULL;
    switch (random_below(depth < 4 ? 7 : 5)) {
    case 0:
        return json_stringn_nocheck(bytes, random_below(4));
    case 1:
        return json_integer((json_int_t)random_below(1000) - 500);
    case 2:
        return json_real((double)random_below(1000) / 7);
    case 3:
        return json_boolean(random_below(2));
    case 4:
        return json_null();
    case 5:
        parent = json_array();
        for (size_t left = random_below(4); left > 0; left--)
            json_array_append_new(parent, random_value(depth + 1));
        return parent;
    default:
        parent = json_object();
        for (size_t left = random_below(4); left > 0; left--)
            json_object_set_new(parent, &"abc"[left], random_value(depth + 1));
        return parent;
    }
}

TEST(a_value_arrives_as_it_was_and_a_cut_one_not_at_all)
{
    for (int round = 0; round < 500; round++) {
        AUTO_JSON json_t *value = random_value(0);
        AUTO_BUF Buf packed = {0};
        pack_value(&packed, value);
        Unpacker in = unpack_start(&packed);
        AUTO_JSON json_t *copy = unpack_value(&in);
        assert_true(json_equal(value, copy));
        assert_null(
            unpack_value(&(Unpacker){packed.data, packed.data + random_below(packed.size)}));
    }
}

static bool nesting_is_taken(int depth)
{
    AUTO_BUF Buf packed = {0};
    for (int level = 0; level < depth; level++) {
        pack_number(&packed, JSON_ARRAY);
        pack_number(&packed, 1);
    }
    pack_number(&packed, JSON_NULL);
    Unpacker in = unpack_start(&packed);
    AUTO_JSON json_t *value = unpack_value(&in);
    return value != NULL;
}

TEST(a_value_is_only_as_deep_as_jansson_would_parse)
{
    assert_true(nesting_is_taken(2048));
    assert_false(nesting_is_taken(100000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_keeps_no_right_that_reaches_the_host),
        cmocka_unit_test(a_request_out_of_turn_is_not_served_and_ends_the_talk),
        cmocka_unit_test(a_value_arrives_as_it_was_and_a_cut_one_not_at_all),
        cmocka_unit_test(a_value_is_only_as_deep_as_jansson_would_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
