#include "changes/steps.h"

#include <fcntl.h>
#include <stdio.h>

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

StagedName step_staged_name(const Apply *apply, const ApplyStep *step)
{
    return staged_name(&apply->journal.token, (size_t)(step - apply->steps.items));
}

/* A replaced file keeps its owner. For root, a new file gets the owner that it has in the layer. */
static int set_owner(const Apply *apply, const Change *change, int fd)
{
    const Facts *owner =
        change->before.mode && !apply->restoring ? &change->before : &change->after;
    if (geteuid() == 0)
        return fchownat(fd, "", owner->uid, owner->gid, AT_EMPTY_PATH) < 0 && errno == EDQUOT ? -1
                                                                                              : 0;
    if (change->before.mode || (apply->restoring && !S_ISDIR(owner->mode)))
        best_effort(fchownat(fd, "", (uid_t)-1, owner->gid, AT_EMPTY_PATH));
    return 0;
}

static int stage(const Apply *apply, const ApplyStep *step)
{
    const Change *change = step->change;
    mode_t mode = change->after.mode;
    StagedName name = step_staged_name(apply, step);
    AUTO_CLOSE int folder = open_beneath(apply->changes->host, step->staging, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int from = folder < 0 ? -1 : change_open_after(apply->changes, change);
    AUTO_CLOSE int to = from < 0 ? -1 : content_copy(from, mode, folder, name.text);
    if (to < 0 || set_owner(apply, change, to) < 0)
        return -1;
    if (S_ISLNK(mode))
        return 0;
    AUTO_CLOSE int old = S_ISREG(change->before.mode) && !apply->restoring
                             ? change_open_before(apply->changes, change)
                             : -1;
    entry_copy_attributes(apply->restoring ? from : old, to);
    mode = apply->restoring ? mode_for_copy(to, &change->after) : permissions(mode);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, time_spec(step->modified)};
    if (fchmod(to, mode) < 0 || futimens(to, times) < 0)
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
    vec_each (folder, &apply->journal.locked)
        if (set_folder_permissions(host, folder->path, (mode_t)folder->before | S_IRWXU) < 0)
            return fail_errno(err, "make ./%s writable", folder->path);
    vec_each (step, &apply->steps)
        if (has_content(&step->change->after) && stage(apply, step) < 0)
            return fail_errno(err, "write %s", step->change->shown);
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
        return fail_errno(err, "inspect %s", change->shown);
    bool untouched = now.inode == then->inode && now.mode == then->mode && now.size == then->size &&
                     now.modified == then->modified &&
                     (then->linked || now.changed == then->changed);
    if (!same_type(now.mode, then->mode) || (has_content(&now) && !untouched))
        return fail(err, "conflict", "%s has just been changed on the host", change->shown);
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
        return fail_errno(err, "remove %s", change->shown);
    return 0;
}

static int place_folder(const Apply *apply, const Change *change, int parent)
{
    const char *name = path_name(change->path);
    if (!S_ISDIR(change->before.mode)) {
        if (mkdirat(parent, name, 0700) < 0)
            return -1;
        AUTO_CLOSE int made = open_beneath(parent, name, O_PATH | O_DIRECTORY);
        if (made < 0 || set_owner(apply, change, made) < 0)
            return -1;
    }
    return set_folder_permissions(apply->changes->host, change->path,
                                  permissions(change->after.mode) | S_IRWXU);
}

static int place_file(const Apply *apply, const ApplyStep *step, int parent, bool replaces)
{
    StagedName staged = step_staged_name(apply, step);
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
    if ((S_ISDIR(change.after.mode) ? place_folder(apply, &change, parent)
                                    : place_file(apply, step, parent, change.before.mode)) < 0)
        return fail_errno(err, "put %s in its place", change.shown);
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
