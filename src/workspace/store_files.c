/* The files and folders that hutch makes in a workspace's folder. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/replace.h"
#include "workspace/store.h"

const char *store_make_folder(const Store *store, const char *name, Arena *arena, Error *err)
{
    const char *path = path_join(arena, store->path, name);
    struct stat info;
    if ((mkdirat(store->folder, name, 0700) < 0 && errno != EEXIST) ||
        fstatat(store->folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
        fail_errno_as(err, "state", "make %s", path);
        return NULL;
    }
    if (S_ISDIR(info.st_mode)) {
        /* After a `chmod 0 .` inside, no command could start there. */
        if ((info.st_mode & 0700) != 0700)
            best_effort(fchmodat(store->folder, name, 0700, 0));
        return path;
    }
    fail(err, "damaged", "%s is %s", path, S_ISLNK(info.st_mode) ? "a symlink" : "not a folder");
    with_fix(err, "remove it, and hutch will make the folder again");
    return NULL;
}

int store_write_file(const Store *store, const char *name, const Buf *content, Error *err)
{
    if (content->failed)
        return fail_memory(err);
    char fresh[PATH_MAX];
    snprintf(fresh, sizeof fresh, "%s.new", name);
    unlinkat(store->folder, fresh, 0); /* left by a writer that was killed */
    /* An unnamed workspace does not outlive a reboot, so it need not wait for the disk. */
    Replacement how = {.draft = fresh, .mode = 0600, .flush = !store_is_unnamed(store)};
    if (replace_at(store->folder, name, content, how) == 0)
        return 0;
    fail_errno_as(err, "state", "write %s/%s", store->path, name);
    if (err->errnum == ENOSPC || err->errnum == EDQUOT)
        return with_fix(err, "free some space on that disk, and try again");
    return -1;
}
