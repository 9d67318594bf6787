#include "unit.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <linux/landlock.h>

#include "net/relay/confine.h"

enum {
    READS_SETTINGS = 1 << 0,
    OPENS_TCP = 1 << 1,
    READS_OTHER_FILES = 1 << 2,
    WRITES_FILES = 1 << 3,
    OPENS_UNIX = 1 << 4,
    SIGNALS = 1 << 5,
    STARTS_PROGRAMS = 1 << 6,
    EVERYTHING = (1 << 7) - 1,
};

static int try_everything(const char *sentinel)
{
    char *const nothing[] = {NULL};
    /* A folder is no program, so a call that is let through fails with EACCES. */
    execve("/", nothing, nothing);
    int rights = errno == EACCES ? STARTS_PROGRAMS : 0;
    rights |= open("/etc/passwd", O_RDONLY) >= 0 ? READS_SETTINGS : 0;
    rights |= open(sentinel, O_RDONLY) >= 0 ? READS_OTHER_FILES : 0;
    rights |= open(sentinel, O_WRONLY) >= 0 ? WRITES_FILES : 0;
    rights |= socket(AF_INET, SOCK_STREAM, 0) >= 0 ? OPENS_TCP : 0;
    rights |= socket(AF_UNIX, SOCK_STREAM, 0) >= 0 ? OPENS_UNIX : 0;
    return rights | (kill(getpid(), 0) == 0 ? SIGNALS : 0);
}

static int rights_after(int (*confine)(void))
{
    char sentinel[] = "/tmp/hutch-test-XXXXXX";
    AUTO_CLOSE int file = mkstemp(sentinel);
    assert_int_equal(fchmod(file, 0666), 0);
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, confine() < 0 ? 255 : try_everything(sentinel));
    int status = -1;
    waitpid(child, &status, 0);
    unlink(sentinel);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

/* The broker has its capability from the sandbox's user namespace. */
static int become_broker(void)
{
    return unshare(CLONE_NEWUSER) < 0 ? -1 : confine_broker();
}

TEST(each_process_keeps_what_it_needs_and_no_more)
{
    bool has_landlock =
        syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
    assert_int_equal(rights_after(confine_hide_memory), EVERYTHING);
    assert_int_equal(rights_after(confine_relay),
                     READS_SETTINGS | OPENS_TCP | (has_landlock ? 0 : READS_OTHER_FILES));
    assert_int_equal(rights_after(become_broker), OPENS_TCP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_process_keeps_what_it_needs_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
