#include "changes/folder_lock.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/path.h"
#include "changes/stack.h"

enum {
    PATIENCE_MS = 120 * 1000,
    RETRY_MS = 10,
};

/* flock has no time limit, and any program that can read a folder can lock it. So this polls. */
static int lock_folder(FolderLock *lock, const char *path, int kind, uint64_t deadline, Error *err)
{
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno == EACCES || is_missing(errno) ? 0 : fail_errno(err, "open %s", path);
    while (flock(folder, kind | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return kind == LOCK_SH ? 0 : fail_errno(err, "lock %s", path);
        if (ms_until(deadline) == 0) {
            fail(err, "busy", "another apply, or another program, keeps %s locked", path);
            return with_fix(err, "try again once it has ended; `lslocks` names it");
        }
        best_effort(poll(NULL, 0, RETRY_MS));
    }
    if (!vec_push(lock, folder))
        return fail_memory(err);
    take_fd(&folder);
    return 0;
}

int folder_lock_take(FolderLock *lock, int store, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings sources = {0};
    AUTO_VEC Strings folders = {0};
    AUTO_STACK Stack workdir = STACK_INIT;
    AUTO_STACK Stack git = STACK_INIT;
    if (stack_open(&workdir, store, false, err) < 0 || stack_open_git(&git, store, err) < 0)
        return -1;
    if (workdir.source)
        vec_push(&sources, workdir.source);
    if (git.source)
        vec_push(&sources, git.source);
    vec_each (source, &sources)
        for (const char *path = *source; *path == '/' && !strings_contain(&folders, path);
             path = path_parent(&arena, path))
            if (!vec_push(&folders, path))
                break;
    if (arena.failed || sources.failed || folders.failed)
        return fail_memory(err);

    /* All lock in the same order, so that no two wait for each other. */
    strings_sort(&folders);
    uint64_t deadline = deadline_in_ms(PATIENCE_MS);
    vec_each (path, &folders)
        if (lock_folder(lock, *path, strings_contain(&sources, *path) ? LOCK_EX : LOCK_SH, deadline,
                        err) < 0)
            return -1;
    return 0;
}

/* Closing is not enough: a child that another thread has forked shares the descriptors. */
void folder_lock_release(FolderLock *lock)
{
    vec_each (folder, lock) {
        best_effort(flock(*folder, LOCK_UN));
        close_fd(folder);
    }
    vec_free(lock);
}
