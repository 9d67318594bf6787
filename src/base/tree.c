#include "base/tree.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/vec.h"

int tree_make(int dir, const char *path, mode_t mode)
{
    struct stat info;
    if (fstatat(dir, path, &info, 0) == 0) {
        errno = EEXIST;
        return S_ISDIR(info.st_mode) ? 0 : -1;
    }
    AUTO_FREE char *copy = *path && errno == ENOENT ? strdup(path) : NULL;
    if (!copy)
        return -1;
    for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (faccessat(dir, copy, F_OK, 0) < 0 && mkdirat(dir, copy, mode) < 0 && errno != EEXIST)
            return -1;
        *slash = '/';
    }
    if (mkdirat(dir, path, mode) < 0 && errno != EEXIST)
        return -1;
    return fstatat(dir, path, &info, 0);
}

/* A folder that the walk has left for one beneath it. */
typedef struct {
    dev_t device;
    ino_t inode;
    size_t pending_size; /* how much of `pending` is its own or from above */
} Level;

typedef struct {
    int folder;
    Buf pending; /* a stack of the names of folders yet to be emptied, each followed by a NUL */
    VEC(Level) levels;
} Walk;

static void walk_free(Walk *walk)
{
    int saved = errno;
    close_fd(&walk->folder);
    buf_free(&walk->pending);
    vec_free(&walk->levels);
    errno = saved;
}

/* Removes an entry at once if it can, and else keeps its name for later. */
static int remove_or_defer(Walk *walk, const char *name)
{
    if (unlinkat(walk->folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    int refusal = errno;
    if (unlinkat(walk->folder, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    if (errno != ENOTEMPTY && errno != EEXIST) {
        errno = errno == ENOTDIR ? refusal : errno;
        return -1;
    }
    buf_add(&walk->pending, name, strlen(name) + 1);
    errno = ENOMEM;
    return walk->pending.failed ? -1 : 0;
}

static const char *last_pending(const Walk *walk)
{
    const char *name = walk->pending.data + walk->pending.size - 1;
    while (name > walk->pending.data && name[-1])
        name--;
    return name;
}

static int open_with_all_rights(int dir, const char *name)
{
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int folder = openat(dir, name, flags);
    if (folder < 0 && errno == EACCES && fchmodat(dir, name, 0700, AT_SYMLINK_NOFOLLOW) == 0)
        return openat(dir, name, flags);
    struct stat info;
    if (folder >= 0 && fstat(folder, &info) == 0 && (info.st_mode & 0700) != 0700)
        best_effort(fchmod(folder, 0700));
    return folder;
}

static int descend(Walk *walk)
{
    struct stat here;
    AUTO_CLOSE int child = open_with_all_rights(walk->folder, last_pending(walk));
    if (child < 0 || fstat(walk->folder, &here) < 0 ||
        !vec_push(&walk->levels, (Level){here.st_dev, here.st_ino, walk->pending.size}))
        return -1;
    close_fd(&walk->folder);
    walk->folder = take_fd(&child);

    AUTO_DIR DIR *listing = open_listing(walk->folder, ".");
    if (!listing)
        return -1;
    for (struct dirent *entry; (entry = next_entry(listing));)
        if (remove_or_defer(walk, entry->d_name) < 0)
            return -1;
    return 0;
}

/* ".." leads elsewhere if somebody moves the folder meanwhile, so check where it led. */
static int ascend(Walk *walk)
{
    Level level = walk->levels.items[--walk->levels.count];
    struct stat info;
    int parent = openat(walk->folder, "..", O_FOLDER | O_CLOEXEC);
    close_fd(&walk->folder);
    walk->folder = parent;
    if (parent < 0 || fstat(parent, &info) < 0)
        return -1;
    if (info.st_dev != level.device || info.st_ino != level.inode) {
        errno = ESTALE;
        return -1;
    }
    const char *name = last_pending(walk);
    if (unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT)
        return -1;
    buf_resize(&walk->pending, (size_t)(name - walk->pending.data));
    return 0;
}

int tree_remove(int dir, const char *name)
{
    CLEANUP(walk_free) Walk walk = {.folder = openat(dir, ".", O_FOLDER | O_CLOEXEC)};
    if (walk.folder < 0 || remove_or_defer(&walk, name) < 0)
        return -1;
    while (walk.pending.size > 0) {
        size_t depth = walk.levels.count;
        bool emptied = depth > 0 && walk.levels.items[depth - 1].pending_size == walk.pending.size;
        if ((emptied ? ascend(&walk) : descend(&walk)) < 0)
            return -1;
    }
    return 0;
}
