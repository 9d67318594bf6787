#include "unit.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"

static char folder_path[] = "/tmp/hutch-unit-XXXXXX";
static int folder = -1;

/* A folder with an empty "file" and a "fifo". */
static int make_folder(void **state UNUSED)
{
    folder = mkdtemp(folder_path) ? open(folder_path, O_RDONLY | O_CLOEXEC) : -1;
    AUTO_CLOSE int file = openat(folder, "file", O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
    return file < 0 ? -1 : mkfifoat(folder, "fifo", 0600);
}

static int remove_folder(void **state UNUSED)
{
    unlinkat(folder, "file", 0);
    unlinkat(folder, "fifo", 0);
    close(folder);
    return rmdir(folder_path);
}

TEST(a_file_is_read_up_to_its_limit_and_no_further)
{
    static const size_t sizes[] = {1, 3999, 4000, 4001, 8000, 3 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        AUTO_BUF Buf content = {0};
        AUTO_BUF Buf read = {0};
        buf_printf(&content, "%*zu", (int)sizes[i], i);
        assert_int_equal(write_text_at(folder, "file", content.data), 0);
        assert_int_equal(read_file_at(folder, "file", &read, sizes[i]), 0);
        assert_true(same(read.data, content.data));
        assert_int_equal(read_file_at(folder, "file", &read, sizes[i] - 1), -1);
        assert_int_equal(errno, EFBIG);
    }
}

TEST(an_endless_stream_is_refused)
{
    AUTO_CLOSE int zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    AUTO_BUF Buf out = {0};
    assert_int_equal(read_all(zero, &out, 10000), -1);
    assert_int_equal(errno, EFBIG);
}

TEST(only_regular_files_are_read)
{
    static const struct {
        const char *path;
        int errnum;
    } cases[] = {{"fifo", EINVAL}, {"/dev/zero", EINVAL}, {".", EISDIR}, {"absent", ENOENT}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF Buf out = {0};
        assert_int_equal(read_file_at(folder, cases[i].path, &out, MIB), -1);
        assert_int_equal(errno, cases[i].errnum);
    }
}

TEST(a_failed_write_keeps_its_cause)
{
    assert_int_equal(write_text_at(folder, "absent", "x"), -1);
    assert_int_equal(errno, ENOENT);
    assert_int_equal(write_text_at(folder, "/dev/full", "x"), -1);
    assert_int_equal(errno, ENOSPC);
}

TEST(every_listing_starts_at_the_top_and_omits_the_dots)
{
    for (int round = 0; round < 2; round++) {
        AUTO_DIR DIR *listing = open_listing(folder, ".");
        assert_true(fcntl(dirfd(listing), F_GETFD) & FD_CLOEXEC);
        assert_true(starts_with(next_entry(listing)->d_name, "fi"));
        assert_true(starts_with(next_entry(listing)->d_name, "fi"));
        assert_null(next_entry(listing));
    }
    assert_null(open_listing(folder, "fifo"));
    assert_int_equal(errno, ENOTDIR);
}

TEST(a_deadline_of_zero_is_none)
{
    assert_int_equal(deadline_in_ms(-1), 0);
    assert_int_equal(ms_until(deadline_in_ms(0)), 0);
    assert_int_equal(ms_until(0), -1);
    assert_int_equal(ms_until(1), 0);
    assert_int_equal(ms_until(UINT64_MAX / 2), INT_MAX);
    assert_in_range(ms_until(now_us() + 3600000000), 3000000, 3600000);
    assert_int_equal(earliest(0, 0), 0);
    assert_int_equal(earliest(0, 5), 5);
    assert_int_equal(earliest(5, 0), 5);
    assert_int_equal(earliest(7, 5), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_read_up_to_its_limit_and_no_further),
        cmocka_unit_test(an_endless_stream_is_refused),
        cmocka_unit_test(only_regular_files_are_read),
        cmocka_unit_test(a_failed_write_keeps_its_cause),
        cmocka_unit_test(every_listing_starts_at_the_top_and_omits_the_dots),
        cmocka_unit_test(a_deadline_of_zero_is_none),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
