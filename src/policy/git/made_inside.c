#include "policy/git/made_inside.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/path.h"

const char *repository_store_name(Arena *arena, int folder, const char *path)
{
#ifdef __linux__
    struct statx info;
    if (statx(folder, path, AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &info) == 0)
        return arena_printf(arena, "%" PRIx64 "-%" PRIx64 "-%x", (uint64_t)info.stx_ino,
                            (uint64_t)info.stx_btime.tv_sec, info.stx_btime.tv_nsec);
#else
    (void)arena, (void)folder, (void)path;
#endif
    return NULL;
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

bool repository_is_made_inside(Arena *arena, const char *state, const char *gitdir)
{
    static const char *const signs_of_work[] = {"config", "hooks", "logs/HEAD", "refs",
                                                "refs/heads"};
    const char *name = repository_store_name(arena, AT_FDCWD, gitdir);
    struct stat mark;
    struct stat info;
    if (!name ||
        lstat(arena_printf(arena, "%s/" REPOSITORY_STORES "/%s/" MADE_INSIDE_MARK, state, name),
              &mark) < 0)
        return false;
    for (size_t i = 0; i < COUNT(signs_of_work); i++)
        if (lstat(path_join(arena, gitdir, signs_of_work[i]), &info) == 0 &&
            is_later(info.st_ctim, mark.st_ctim))
            return false;
    return true;
}
