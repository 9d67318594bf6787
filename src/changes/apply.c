/*
 * The order of the steps is what makes a kill or a full disk harmless:
 *
 *   1. Write the journal, and make a layer of the changes that are to stay.
 *   2. Copy every new file to a hidden name near its place. Until now nothing has changed.
 *   3. Remove what must go, deepest first; then make folders and rename the files into place.
 *   4. Once that is on the disk, drop the changes from the layers, by one rename.
 *   5. Settle the journal.
 */
#include "changes/apply.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/path.h"
#include "changes/journal.h"
#include "changes/remainder.h"

enum {
    NAMED_CONFLICTS = 8,
    FEW_TO_SYNC = 64, /* beyond this, one syncfs costs less than an fsync for each */
};

typedef struct {
    const Change *change;
    const char *staging; /* the nearest folder above it that the host has */
    Time modified;
} Step;

typedef struct {
    Changes *changes;
    VEC(Step) steps;
    Journal journal;
    bool few;
} Apply;

static void apply_free(Apply *apply)
{
    vec_free(&apply->steps);
    vec_free(&apply->journal.folders);
}

static bool has_content(const Facts *facts)
{
    return facts->mode && !S_ISDIR(facts->mode);
}

/* A rename replaces a file or a link by either; all else has to make way first. */
static bool needs_removal(const Change *change)
{
    return change->before.mode &&
           (!change->after.mode || S_ISDIR(change->before.mode) != S_ISDIR(change->after.mode));
}

/* The change that makes the folder above `path`, if the host has none there. */
static Change *new_parent(const Changes *changes, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    Change *parent = changes_find(changes, relative_parent(&arena, path));
    return parent && !S_ISDIR(parent->before.mode) ? parent : NULL;
}

static int refuse_conflicts(const Changes *changes, Error *err)
{
    AUTO_BUF Buf names = {0};
    size_t count = 0;
    vec_each (change, &changes->list)
        if (change->chosen && change->conflict && count++ < NAMED_CONFLICTS)
            buf_printf(&names, "%s%s (%s)", names.size ? ", " : "", change->path,
                       conflict_name(change->conflict));
    if (count == 0)
        return 0;
    if (count > NAMED_CONFLICTS)
        buf_printf(&names, " and %zu more", count - NAMED_CONFLICTS);
    fail(err, "conflict", "nothing was applied, because of conflicts with the host: %s",
         buf_text(&names));
    return with_fix(err, "keep the host's with `hutch discard NAME PATH`, or overwrite it with "
                         "`hutch apply NAME --force PATH`");
}

int apply_check(Changes *changes, ApplyOptions choices, Error *err)
{
    for (size_t i = changes->list.count; i-- > 0;) {
        Change *change = &changes->list.items[i];
        change->held = change->held && change->chosen && !choices.git_config;
        change->chosen = change->chosen && !change->held;
        Change *parent = change->chosen ? new_parent(changes, change->path) : NULL;
        if (parent)
            parent->chosen = true;
    }
    return choices.force ? 0 : refuse_conflicts(changes, err);
}

/* Planning. */

static int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

static int compare_times(const void *a, const void *b)
{
    Time first = (*(Step *const *)a)->change->after.modified;
    Time second = (*(Step *const *)b)->change->after.modified;
    return (first > second) - (first < second);
}

/*
 * The files must look newer than what was built on the host meanwhile, and keep their order, so
 * that make sees among them what it saw in the sandbox.
 */
static int plan_times(Apply *apply, Error *err)
{
    AUTO_VEC VEC(Step *) order = {0};
    vec_each (step, &apply->steps)
        vec_push(&order, step);
    vec_sort(&order, compare_times);
    Time time = time_now();
    vec_each (step, &order) {
        const Facts *after = &(*step)->change->after;
        time += step > order.items && compare_times(step - 1, step) != 0;
        (*step)->modified = after->mode & S_IRUSR ? time : after->modified;
    }
    return order.failed ? fail_memory(err) : 0;
}

static int plan_folder(Apply *apply, const char *path, Error *err)
{
    const Changes *changes = apply->changes;
    const Change *change = changes_find(changes, path);
    Facts before = change ? change->before : (Facts){0};
    AUTO_CLOSE int fd = change ? -1 : open_beneath(changes->host, path, O_PATH | O_DIRECTORY);
    if (!change && (fd < 0 || facts_at(fd, "", &before) < 0))
        return fail_errno(err, "inspect ./%s", path);
    mode_t after = change && change->chosen ? change->after.mode : before.mode;
    JournalFolder folder = {path, S_ISDIR(before.mode) ? (int)permissions(before.mode) : -1,
                            S_ISDIR(after) ? (int)permissions(after) : -1};
    return vec_push(&apply->journal.folders, folder) ? 0 : fail_memory(err);
}

static int plan_steps(Apply *apply, Error *err)
{
    Changes *changes = apply->changes;
    AUTO_VEC Strings folders = {0};
    vec_each (change, &changes->list) {
        if (!change->chosen)
            continue;
        const Change *top = change;
        for (const Change *parent; (parent = new_parent(changes, top->path));)
            top = parent;
        Step step = {change, relative_parent(&changes->arena, top->path)};
        vec_push(&apply->steps, step);
        vec_push(&folders, step.staging);
        if (S_ISDIR(change->after.mode))
            vec_push(&folders, change->path);
    }
    if (apply->steps.failed || folders.failed || changes->arena.failed)
        return fail_memory(err);

    vec_sort(&folders, compare_paths);
    vec_each (path, &folders)
        if ((path == folders.items || !same(*path, path[-1])) && plan_folder(apply, *path, err) < 0)
            return -1;
    apply->few = apply->steps.count + apply->journal.folders.count <= FEW_TO_SYNC;
    return plan_times(apply, err);
}

/* A second attempt must not take the traces of this one for the host's own changes. */
static int note_intentions(const Apply *apply, Error *err)
{
    Changes *changes = apply->changes;
    AUTO_VEC Sightings sightings = {0};
    vec_each (step, &apply->steps) {
        const Change *change = step->change;
        Sighting sighting = seen_sighting(&changes->seen, change->path, &change->before);
        if (S_ISDIR(change->after.mode) || (change->after.mode && needs_removal(change)))
            sighting.flags |= SEEN_APPLYING;
        vec_push(&sightings, sighting);
    }
    if (seen_put(&changes->seen, &sightings, err) < 0)
        return -1;
    return seen_save(&changes->seen, changes->layers.holders[0], true, err);
}

/* Staging. */

static StagedName name_of(const Apply *apply, const Step *step)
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

static int stage(const Apply *apply, const Step *step)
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

static int stage_all(const Apply *apply, Error *err)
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
                     now.modified == then->modified && (then->linked || now.changed == then->changed);
    if (!same_type(now.mode, then->mode) || (has_content(&now) && !untouched))
        return fail(err, "conflict", "%s has just been changed on the host", change->path);
    return take_fd(&folder);
}

static int check_again(const Apply *apply, Error *err)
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

static int place_file(const Apply *apply, const Step *step, int parent, bool replaces)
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

static int place_new(const Apply *apply, const Step *step, Error *err)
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

static int place_all(const Apply *apply, Error *err)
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

static int carry_out(const Apply *apply, Error *err)
{
    Changes *changes = apply->changes;
    if (note_intentions(apply, err) < 0 || journal_write(&changes->stack, &apply->journal, err) < 0 ||
        remainder_build(changes, true, err) < 0 || stage_all(apply, err) < 0 ||
        check_again(apply, err) < 0)
        return with_context(err, "nothing was applied");
    if (place_all(apply, err) < 0 || stack_save(&changes->stack, true, err) < 0)
        return with_context(err, "the apply is not complete");
    return 0;
}

int apply_chosen(Changes *changes, int store, Error *err)
{
    CLEANUP(apply_free) Apply apply = {changes, .journal.token = token_new()};
    if (plan_steps(&apply, err) < 0)
        return -1;
    if (apply.steps.count == 0)
        return changes->list.count ? 0 : discard_all(store, err);
    if (carry_out(&apply, err) < 0) {
        Error ignored;
        best_effort(journal_settle(store, &ignored));
        best_effort(stack_collect(&changes->stack, &ignored));
        return with_fix(err, "no change is lost; once that is mended, apply again");
    }
    return journal_settle(store, err) < 0 ? -1 : stack_collect(&changes->stack, err);
}
