/* The receiving end of a copy, against a sender that lies; and the removal of trees. */
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/tree.h"
#include "helper/builtin/transfer.h"
#include "wire/bundle.h"

static char root_path[] = "/var/tmp/hutch-unit-XXXXXX";
static int root;

static int make_root(void **state UNUSED)
{
    root = mkdtemp(root_path) ? open(root_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return root < 0 ? -1 : 0;
}

static int remove_root(void **state UNUSED)
{
    AUTO_CLOSE int parent = openat(root, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    close(root);
    return tree_remove(parent, strrchr(root_path, '/') + 1);
}

static size_t count_entries(const char *path)
{
    AUTO_DIR DIR *listing = open_listing(root, path);
    size_t count = 0;
    while (next_entry(listing))
        count++;
    return count;
}

static void add_random_entry(Buf *stream)
{
    static const char *const names[] = {"a", "b", "..", ".", "../out", "a/b", "a/out", "/", ""};
    static const char *const texts[] = {"..", "../..", "../../sibling"};
    static const uint32_t kinds[] = {S_IFDIR, S_IFDIR, S_IFREG, S_IFLNK, S_IFLNK, S_IFIFO};
    const char *text = texts[random_below(COUNT(texts))];
    BundleHead entry = {kinds[random_below(COUNT(kinds))] | 06777, 0, (uint16_t)strlen(text)};
    if (stream->size == 0)
        entry.mode = S_IFDIR | 0777;
    else if (random_below(6) == 0)
        entry.mode = 0;
    char name[300];
    snprintf(name, sizeof name, "%s", names[random_below(random_below(4) ? 2 : COUNT(names))]);
    entry.name_size = (uint16_t)(strlen(name) + 1);
    if (random_below(50) == 0)
        memset(name, 'x', entry.name_size = (uint16_t)(255 + random_below(3)));
    buf_add(stream, &entry, sizeof entry);
    buf_add(stream, name, entry.name_size);
    if (S_ISLNK(entry.mode))
        buf_puts(stream, text);
    if (S_ISREG(entry.mode))
        buf_add(stream, &(uint32_t){random_below(20) ? 0 : UINT32_MAX}, sizeof(uint32_t));
}

TEST(no_stream_makes_anything_outside_its_folder)
{
    assert_int_equal(tree_make(root, "pen/in/sibling", 0700), 0);
    AUTO_CLOSE int folder = openat(root, "pen/in", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    size_t files_made = 0;
    for (int round = 0; round < 1500; round++) {
        AUTO_BUF Buf stream = {0};
        for (int i = 0; i < 12; i++)
            add_random_entry(&stream);
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
        assert_int_equal(write_all(ends[0], stream.data, stream.size), 0);
        shutdown(ends[0], SHUT_WR);
        AUTO_TRANSFER Transfer transfer = {ends[1]};
        transfer_receive(&transfer, folder, "copy");
        close(ends[0]);
        close(ends[1]);

        struct stat info;
        if (fstatat(folder, "copy/a", &info, AT_SYMLINK_NOFOLLOW) == 0) {
            assert_false(S_ISFIFO(info.st_mode) || info.st_mode & (S_ISUID | S_ISGID));
            files_made += S_ISREG(info.st_mode);
        }
        assert_int_equal(tree_remove(folder, "copy"), 0);
        assert_int_equal(count_entries("pen") + count_entries("pen/in"), 2);
        assert_int_equal(count_entries("pen/in/sibling"), 0);
    }
    assert_true(files_made > 20);
}

TEST(a_file_from_a_list_in_memory_is_one_that_a_copy_can_take)
{
    AUTO_BUF Buf bundle = {0};
    bundle_add(&bundle, "name", "content", 7);
    Unpacker in = unpack_start(&bundle);
    BundleFile file;
    assert_true(bundle_next(&in, &file) && same(file.path, "name") && file.size == 7);
    assert_false(bundle_next(&in, &file) || in.failed);
    for (size_t size = 1; size < bundle.size; size++) {
        in = (Unpacker){bundle.data, bundle.data + size};
        assert_true(!bundle_next(&in, &file) && in.failed);
    }

    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    assert_int_equal(write_all(ends[0], bundle.data, bundle.size), 0);
    AUTO_TRANSFER Transfer transfer = {ends[1]};
    assert_int_equal(transfer_receive(&transfer, root, "single"), 0);
    close(ends[0]);
    close(ends[1]);
    AUTO_BUF Buf content = {0};
    assert_int_equal(read_file_at(root, "single", &content, 100), 0);
    assert_string_equal(buf_text(&content), "content");
}

TEST(making_a_tree_accepts_a_folder_and_refuses_a_file)
{
    assert_int_equal(tree_make(root, "x//y/z/", 0700), 0);
    assert_int_equal(tree_make(root, "x/y/z", 0700), 0);
    close(openat(root, "x/file", O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
    assert_true(tree_make(root, "x/file", 0700) < 0 && errno == EEXIST);
    assert_true(tree_make(root, "x/file/below", 0700) < 0 && errno == ENOTDIR);
    assert_true(tree_make(root, "", 0700) < 0);
    assert_int_equal(tree_remove(root, "x"), 0);
    assert_int_equal(tree_remove(root, "x"), 0);
    assert_true(faccessat(root, "x", F_OK, 0) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_stream_makes_anything_outside_its_folder),
        cmocka_unit_test(a_file_from_a_list_in_memory_is_one_that_a_copy_can_take),
        cmocka_unit_test(making_a_tree_accepts_a_folder_and_refuses_a_file),
    };
    return cmocka_run_group_tests(tests, make_root, remove_root);
}
