/* resolve_path against the C library, on a random tree of folders, files and links. */
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "base/path.h"
#include "base/vec.h"
#include "policy/resolve.h"

static const char *const steps[] = {"a/", "b/", "c/", "d/", "../", "./"};

static const char *random_path(Arena *arena, size_t most)
{
    AUTO_BUF Buf text = {0};
    random_text(&text, steps, COUNT(steps), most);
    return arena_printf(arena, "%s%c", buf_text(&text), (char)('a' + random_below(4)));
}

static void grow_tree(Arena *arena, const char *top)
{
    Strings folders = {0};
    vec_push(&folders, top);
    for (int count = 0; count < 80; count++) {
        const char *path =
            path_join(arena, folders.items[random_below(folders.count)], random_path(arena, 0));
        size_t kind = count < 3 ? 0 : random_below(5);
        if (kind < 2 && mkdir(path, 0700) == 0)
            vec_push(&folders, path);
        else if (kind == 2)
            best_effort(mknod(path, S_IFREG | 0600, 0));
        else if (kind == 3)
            best_effort(symlink(random_path(arena, 2), path));
        else if (kind == 4)
            best_effort(symlink(path_join(arena, top, random_path(arena, 1)), path));
    }
    vec_free(&folders);
}

static int remove_entry(const char *path, const struct stat *info UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

TEST(resolving_agrees_with_realpath)
{
    AUTO_ARENA Arena arena = {0};
    size_t through_links = 0;
    for (int tree = 0; tree < 10; tree++) {
        char top[] = "/tmp/hutch-resolve-XXXXXX";
        assert_non_null(mkdtemp(top));
        grow_tree(&arena, top);
        for (int round = 0; round < 500; round++) {
            const char *path = path_join(&arena, top, random_path(&arena, 4));
            AUTO_FREE char *real = realpath(path, NULL);
            int cause = real ? 0 : errno;
            Resolved found;
            assert_int_equal(resolve_path(&arena, path, &found), real != NULL);
            assert_int_equal(found.missing, cause);
            assert_string_equal(found.real, real ?: path_clean(&arena, found.real));
            through_links += real && found.link_count > 0;
        }
        assert_int_equal(nftw(top, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
    }
    assert_true(through_links > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(resolving_agrees_with_realpath)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
