/*
 * A held folder is a mount point, which the kernel will not remove (EBUSY), so `rm -r`, `git clean`
 * and `git stash -u` would fail at their last step. Here rmdir succeeds once the folder is empty.
 * The name stays, which git does not mind: it takes no notice of an empty folder.
 */
#include "helper/init/intercept/linux/worker.h"

#include <fcntl.h>

#include "base/path.h"
#include "helper/init/intercept/intercept.h"
#include "os/file.h"

enum {
    MAX_INNER_MOUNTS = 16
};

bool intercept_removes_folder(const Mount *mount)
{
    /* Nothing removes git's own, and every repository has one. */
    bool is_gits = strstr(mount->target, "/.git/") || strstr(mount->target, ".git/modules/") ||
                   ends_with(mount->target, ".git/hooks");
    return mount->kind == MOUNT_READ && mount->flags & MOUNT_HELD &&
           mount->flags & MOUNT_IS_FOLDER && !is_gits;
}

/* A writable folder in a held one, such as .claude/worktrees, is a mount point as well. */
static bool is_emulated(const Mounts *mounts, const Mount *mount)
{
    if (mount->kind != MOUNT_WRITE)
        return intercept_removes_folder(mount);
    vec_each (held, mounts)
        if (intercept_removes_folder(held) && path_within(mount->target, held->target))
            return true;
    return false;
}

bool held_folder_may_be_meant(const Request *request, const Mounts *mounts)
{
    const char *text = request->path.text;
    size_t end = strlen(text);
    while (end > 0 && text[end - 1] == '/')
        end--;
    vec_each (mount, mounts) {
        const char *name = path_name(mount->target);
        size_t length = strlen(name);
        if (length <= end && memcmp(text + end - length, name, length) == 0 &&
            is_emulated(mounts, mount))
            return true;
    }
    return false;
}

static bool is_mount_point(const Worker *worker, int parent, const char *name)
{
    struct statx info;
    struct statx held;
    if (inspect_at(parent, name, &info) < 0 || !S_ISDIR(info.stx_mode) ||
        !(info.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return false;
    vec_each (mount, worker->mounts)
        if (is_emulated(worker->mounts, mount) && inspect_at(AT_FDCWD, mount->target, &held) == 0 &&
            is_same_file(&held, &info))
            return true;
    return false;
}

typedef struct {
    const Worker *worker;
    int folder;
    bool has_content;
} Listing;

static int answer_rmdir(const Worker *worker, int parent, const char *name);

/* A mount point that has been removed in this way is still listed. */
static void note_entry(void *context, const char *name, int type UNUSED)
{
    Listing *listing = context;
    listing->has_content |= answer_rmdir(listing->worker, listing->folder, name) != 0;
}

static int answer_rmdir(const Worker *worker, int parent, const char *name)
{
    if (!is_mount_point(worker, parent, name))
        return ANSWER_CONTINUE;
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    Listing listing = {worker, folder};
    int has_more = folder < 0 ? -1 : folder_visit(folder, MAX_INNER_MOUNTS, note_entry, &listing);
    if (has_more < 0)
        return ANSWER_CONTINUE;
    return has_more || listing.has_content ? -ENOTEMPTY : 0;
}

int held_folder_remove(const Worker *worker)
{
    AUTO_ENTRY(entry);
    if (!worker->shares_root || entry_open(&worker->request->path, &entry) < 0 ||
        faccessat(entry.parent, ".", W_OK, 0) < 0)
        return ANSWER_CONTINUE;
    return answer_rmdir(worker, entry.parent, entry.name);
}
