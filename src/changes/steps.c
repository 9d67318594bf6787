#include "changes/steps.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/path.h"

static bool has_content(const Facts *facts)
{
    return facts->mode && !S_ISDIR(facts->mode);
}

bool needs_removal(const Change *change)
{
    return change->before.mode &&
           (!change->after.mode || S_ISDIR(change->before.mode) != S_ISDIR(change->after.mode));
}

Change *new_parent(const Changes *changes, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    Change *parent = changes_find(changes, relative_parent(&arena, path));
    return parent && !S_ISDIR(parent->before.mode) ? parent : NULL;
}

/* Staging. */

static StagedName name_of(const Apply *apply, const ApplyStep *step)
{
    return staged_name(&apply->journal.token, (size_t)(step - apply->steps.items));
}

/* Access lists and labels stay with the name; capabilities and checksums go with the content. */
static void carry_attributes(const Changes *changes, const Change *change, int to)
{
    AUTO_CLOSE int from = change_open_before(changes, change);
    AUTO_FREE char *names = from < 0 ? NULL : malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX);
    ssize_t size = names ? flistxattr(from, names, XATTR_LIST_MAX) : 0;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        if (starts_with(name, "security.") && !same(name, "security.selinux"))
            continue;
        ssize_t length = fgetxattr(from, name, names + XATTR_LIST_MAX, XATTR_SIZE_MAX);
        if (length >= 0)
            best_effort(fsetxattr(to, name, names + XATTR_LIST_MAX, (size_t)length, 0));
    }
}

/* What is replaced keeps its owner. What root adds goes to the workdir's, as inside. */
static int set_owner(const Change *change, int fd)
{
    const Facts *owner = change->before.mode ? &change->before : &change->after;
    if (geteuid() == 0)
        return fchownat(fd, "", owner->uid, owner->gid, AT_EMPTY_PATH) < 0 && errno == EDQUOT ? -1
                                                                                              : 0;
    if (change->before.mode)
        best_effort(fchownat(fd, "", (uid_t)-1, owner->gid, AT_EMPTY_PATH));
    return 0;
}

static int stage(const Apply *apply, const ApplyStep *step)
{
    const Change *change = step->change;
    mode_t mode = change->after.mode;
    StagedName name = name_of(apply, step);
    AUTO_CLOSE int folder = open_beneath(apply->changes->host, step->staging, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int from = folder < 0 ? -1 : change_open_after(apply->changes, change);
    AUTO_CLOSE int to = from < 0 ? -1 : content_copy(from, mode, folder, name.text);
    if (to < 0 || set_owner(change, to) < 0)
        return -1;
    if (S_ISLNK(mode))
        return 0;
    if (S_ISREG(change->before.mode))
        carry_attributes(apply->changes, change, to);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, time_spec(step->modified)};
    if (fchmod(to, permissions(mode)) < 0 || futimens(to, times) < 0)
        return -1;
    return apply->few ? fsync(to) : 0;
}

static int sync_folder(int host, const char *path, int (*flush)(int))
{
    AUTO_CLOSE int folder = open_beneath(host, path, O_RDONLY | O_DIRECTORY);
    return folder < 0 ? -1 : flush(folder);
}

int steps_stage_all(const Apply *apply, Error *err)
{
    int host = apply->changes->host;
    vec_each (folder, &apply->journal.folders)
        if (folder->before >= 0 && (folder->before & S_IRWXU) != S_IRWXU &&
            set_folder_permissions(host, folder->path, (mode_t)folder->before | S_IRWXU) < 0)
            return fail_errno(err, "make ./%s writable", folder->path);
    vec_each (step, &apply->steps)
        if (has_content(&step->change->after) && stage(apply, step) < 0)
            return fail_errno(err, "write %s", step->change->path);
    if (!apply->few && sync_folder(host, "", syncfs) < 0)
        return fail_errno(err, "write the new files to the disk");
    return 0;
}

/* Placing. */

/* Opens the folder of a change, if the host's entry is still the one that the scan saw. */
static int open_unless_changed(const Changes *changes, const Change *change, Error *err)
{
    const Facts *then = &change->before;
    Facts now;
    AUTO_CLOSE int folder = open_parent(changes->host, change->path);
    if (folder < 0 || facts_at(folder, path_name(change->path), &now) < 0)
        return fail_errno(err, "inspect %s", change->path);
    bool untouched = now.inode == then->inode && now.size == then->size &&
                     now.modified == then->modified &&
                     (then->linked || now.changed == then->changed);
    if (!same_type(now.mode, then->mode) || (has_content(&now) && !untouched))
        return fail(err, "conflict", "%s has just been changed on the host", change->path);
    return take_fd(&folder);
}

int steps_check_again(const Apply *apply, Error *err)
{
    vec_each (step, &apply->steps) {
        if (new_parent(apply->changes, step->change->path))
            continue;
        AUTO_CLOSE int folder = open_unless_changed(apply->changes, step->change, err);
        if (folder < 0)
            return -1;
    }
    return 0;
}

static int remove_old(const Changes *changes, const Change *change, Error *err)
{
    AUTO_CLOSE int folder = open_unless_changed(changes, change, err);
    if (folder < 0)
        return -1;
    int flags = S_ISDIR(change->before.mode) ? AT_REMOVEDIR : 0;
    if (unlinkat(folder, path_name(change->path), flags) < 0)
        return fail_errno(err, "remove %s", change->path);
    return 0;
}

static int place_folder(const Changes *changes, const Change *change, int parent)
{
    const char *name = path_name(change->path);
    if (!S_ISDIR(change->before.mode)) {
        if (mkdirat(parent, name, 0700) < 0)
            return -1;
        AUTO_CLOSE int made = open_beneath(parent, name, O_PATH | O_DIRECTORY);
        if (made < 0 || set_owner(change, made) < 0)
            return -1;
    }
    return set_folder_permissions(changes->host, change->path,
                                  permissions(change->after.mode) | S_IRWXU);
}

static int place_file(const Apply *apply, const ApplyStep *step, int parent, bool replaces)
{
    StagedName staged = name_of(apply, step);
    const char *name = path_name(step->change->path);
    AUTO_CLOSE int from = open_beneath(apply->changes->host, step->staging, O_PATH | O_DIRECTORY);
    if (from < 0)
        return -1;
    if (renameat2(from, staged.text, parent, name, replaces ? 0 : RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS takes no flags. */
    return errno == EINVAL ? renameat(from, staged.text, parent, name) : -1;
}

static int place_new(const Apply *apply, const ApplyStep *step, Error *err)
{
    Change change = *step->change;
    if (needs_removal(&change))
        change.before = (Facts){0};
    AUTO_CLOSE int parent = open_unless_changed(apply->changes, &change, err);
    if (parent < 0)
        return -1;
    if ((S_ISDIR(change.after.mode) ? place_folder(apply->changes, &change, parent)
                                    : place_file(apply, step, parent, change.before.mode)) < 0)
        return fail_errno(err, "put %s in its place", change.path);
    return 0;
}

int steps_place_all(const Apply *apply, Error *err)
{
    int host = apply->changes->host;
    for (size_t i = apply->steps.count; i-- > 0;) {
        const Change *change = apply->steps.items[i].change;
        if (needs_removal(change) && remove_old(apply->changes, change, err) < 0)
            return -1;
    }
    vec_each (step, &apply->steps)
        if (step->change->after.mode && place_new(apply, step, err) < 0)
            return -1;

    if (!apply->few)
        return sync_folder(host, "", syncfs) < 0 ? fail_errno(err, "write to the disk") : 0;
    vec_each (folder, &apply->journal.folders)
        if (folder->after >= 0 && sync_folder(host, folder->path, fsync) < 0)
            return fail_errno(err, "write ./%s to the disk", folder->path);
    return 0;
}
