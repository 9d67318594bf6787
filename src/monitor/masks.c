/*
 * Keeping masks in step with the host. The search for credentials runs again when one of their
 * names changes in a folder that it has looked in. A masked file then gets a new copy mounted over
 * the old one, and a file that the host has made gets its first.
 */
#include "monitor/state.h"

#include <sys/inotify.h>

#include "base/clock.h"
#include "base/path.h"
#include "helper/walls/linux/stale.h"
#include "policy/git/wrapper/wrapper.h"
#include "policy/look.h"

enum {
    MAX_NEW_COVERS = 256,
    MAX_RENEWALS = 1000, /* of one file; each leaves a mount, and the old copy in memory */
    MAX_WATCHES = 512,   /* the rest are for the guards */
    UNWATCHED_INTERVAL_US = 1000 * 1000,
};

/* One search, and what follows from it. */
typedef struct {
    Monitor *monitor;
    SecretSearch found;
    Mounts outdated;
    Stamps commands_own;
    bool has_new_covers;
} Rescan;

static void rescan_free(Rescan *rescan)
{
    secret_search_free(&rescan->found);
    vec_free(&rescan->outdated);
    vec_free(&rescan->commands_own);
}

static Cover *find_cover(const Masks *masks, const char *target)
{
    vec_each (cover, &masks->covers)
        if (same(cover->mount.target, target))
            return cover;
    return NULL;
}

static bool is_masked(const Masks *masks, const char *path)
{
    vec_each (file, &masks->scope.masked)
        if (same(file->path, path))
            return true;
    return false;
}

static void mount_again(Rescan *rescan, Mount mount)
{
    mount.flags = MOUNT_GUARD | MOUNT_OUTDATED;
    vec_push(&rescan->outdated, mount);
}

/* The Plan's entry is changed too, since that is what a repair puts back after a rename. */
static void renew(Rescan *rescan, Cover *cover, const Guard *guard)
{
    if (guard->kind != MOUNT_FILE || cover->mount.kind != MOUNT_FILE ||
        same(cover->mount.source, guard->content) || cover->renewals > MAX_RENEWALS)
        return;
    if (cover->renewals++ == MAX_RENEWALS) {
        keep_warn(rescan->monitor, "%s has changed too often, so its masked copy stays as it is",
                  guard->path);
        return;
    }
    char *content = strdup(guard->content);
    rescan->outdated.failed |= !content;
    if (!content)
        return;
    free(cover->content);
    cover->mount.source = cover->content = content;
    if (cover->planned)
        cover->planned->source = content;
    mount_again(rescan, cover->mount);
}

static Cover *add_cover(Rescan *rescan, const char *target, MountKind kind, Mount *planned)
{
    Monitor *monitor = rescan->monitor;
    Cover cover = {.mount = {.kind = kind,
                             .flags = MOUNT_GUARD,
                             .target = arena_copy(&monitor->arena, target),
                             .source = planned ? planned->source : ""},
                   .planned = planned};
    if (monitor->arena.failed || !vec_push(&monitor->masks.covers, cover)) {
        rescan->outdated.failed = true;
        return NULL;
    }
    return &monitor->masks.covers.items[monitor->masks.covers.count - 1];
}

/*
 * The kernel does not say who has written a file. One that changed while a call's command ran is
 * taken for that command's, until it changes again. One that changed between calls is taken for the
 * host's, even if a server or a job was running inside: a leak would be the worse mistake.
 */
static bool is_hosts(Rescan *rescan, const char *path)
{
    Monitor *monitor = rescan->monitor;
    struct stat info;
    if (lstat(path, &info) < 0)
        return false;
    Stamp stamp = stamp_from(&info);
    bool is_commands = monitor->masks.had_call &&
                       (monitor->masks.was_put_off || activity_has_run(monitor)) &&
                       activity_covers(monitor, facts_from(&info).changed);
    vec_each (known, &monitor->masks.commands_own)
        is_commands |= *known == stamp;
    if (is_commands)
        vec_push(&rescan->commands_own, stamp);
    return !is_commands;
}

static Mount *planned_file(const Monitor *monitor, const char *target)
{
    vec_each (mount, &monitor->mounts)
        if (mount->kind == MOUNT_FILE && same(mount->target, target))
            return mount;
    return NULL;
}

/* bubblewrap's generated files are unlinked, and the kernel mounts nothing on such a file. */
static bool can_mount_on(const Monitor *monitor, const char *target)
{
    struct stat info;
    return fstatat(monitor->walls[REPAIR_ROOT], target + 1, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(info.st_mode) && info.st_nlink > 0;
}

static bool can_wrap_git(const Monitor *monitor)
{
    /* The wrapper is the first monitor's, and has its lists. */
    if (monitor->traits.is_for_grant)
        return false;
    if (planned_file(monitor, WRAPPER) && !planned_file(monitor, SYSTEM_GIT))
        return can_mount_on(monitor, WRAPPER);
    return can_mount_on(monitor, SYSTEM_GIT) && can_mount_on(monitor, SECOND_GIT);
}

static void remember_format(Rescan *rescan, const char *path)
{
    Monitor *monitor = rescan->monitor;
    vec_each (file, &rescan->found.masked)
        if (same(file->path, path) && !is_masked(&monitor->masks, path))
            vec_push(&monitor->masks.scope.masked,
                     (MaskedFile){arena_copy(&monitor->arena, path), file->format});
}

static void cover_new(Rescan *rescan, const Guard *guard, const char *target)
{
    Monitor *monitor = rescan->monitor;
    Masks *masks = &monitor->masks;
    if (masks->new_count > MAX_NEW_COVERS || !is_hosts(rescan, guard->path))
        return;
    if (masks->new_count++ == MAX_NEW_COVERS) {
        keep_warn(monitor,
                  "too many files with credentials have appeared to mask %s and later ones",
                  guard->path);
        return;
    }
    /* Without the wrapper git would commit a masked copy, but it cannot read a hidden file. */
    bool is_safe = monitor->checkouts.count == 0 || can_wrap_git(monitor);
    Cover *cover = add_cover(rescan, target, is_safe ? guard->kind : MOUNT_HIDE, NULL);
    if (!cover)
        return;
    rescan->has_new_covers = true;
    cover->mount.flags |= guard->flags & MOUNT_IS_FOLDER;
    if (cover->mount.kind == MOUNT_FILE) {
        remember_format(rescan, guard->path);
        renew(rescan, cover, guard);
    } else {
        mount_again(rescan, cover->mount);
    }
}

static void cover_in(Rescan *rescan, const Guard *guard, const Mount *bind)
{
    Monitor *monitor = rescan->monitor;
    const char *target = path_move(&rescan->found.arena, guard->path, bind->source, bind->target);
    Cover *cover = find_cover(&monitor->masks, target);
    Mount *planned = cover ? NULL : planned_file(monitor, target);
    /* A held one has a private copy, which copies.c looks after. */
    if (planned && !(planned->flags & MOUNT_HELD) && is_masked(&monitor->masks, guard->path))
        cover = add_cover(rescan, target, MOUNT_FILE, planned);
    if (cover)
        renew(rescan, cover, guard);
    else if (mounts_holder_of_path(&monitor->mounts, target) == bind)
        cover_new(rescan, guard, target);
}

static void cover_wherever_shown(Rescan *rescan, const Guard *guard)
{
    vec_each (bind, &rescan->monitor->mounts)
        if (mount_has_source(bind) && !(bind->flags & (MOUNT_OURS | MOUNT_ABSENT)) &&
            path_within(guard->path, bind->source))
            cover_in(rescan, guard, bind);
}

static void list_new_covers(const Masks *masks, CoveredLater *later)
{
    vec_each (cover, &masks->covers) {
        const Mount *mount = &cover->mount;
        Buf *list = mount->kind == MOUNT_FILE        ? &later->masked
                    : mount->flags & MOUNT_IS_FOLDER ? &later->hidden_folders
                                                     : &later->hidden_files;
        if (!cover->planned && !strchr(mount->target, '\n'))
            buf_printf(list, "%s\n", mount->target);
    }
}

/* The wrapper is mounted before the covers, so that git never sees an unlisted masked file. */
static int update_git_wrapper(Rescan *rescan, Error *err)
{
    static const char *const places[] = {WRAPPER, SYSTEM_GIT, SECOND_GIT};
    Monitor *monitor = rescan->monitor;
    const Mount *wrapper = planned_file(monitor, WRAPPER);
    CoveredLater later = {0};
    AUTO_BUF Buf script = {0};
    list_new_covers(&monitor->masks, &later);
    git_wrapper_extend(&script, wrapper ? wrapper->source : NULL, &later);
    script.failed |=
        later.masked.failed || later.hidden_files.failed || later.hidden_folders.failed;
    buf_free(&later.masked);
    buf_free(&later.hidden_files);
    buf_free(&later.hidden_folders);

    AUTO_VEC Mounts scripts = {0};
    for (size_t i = 0; i < COUNT(places); i++)
        if (wrapper ? planned_file(monitor, places[i]) != NULL : same(places[i], SYSTEM_GIT))
            vec_push(&scripts, (Mount){MOUNT_FILE, MOUNT_GUARD | MOUNT_OUTDATED, places[i],
                                       buf_text(&script)});
    return script.failed || scripts.failed ? fail_memory(err) : held_mount(monitor, &scripts, err);
}

/* Returns whether all were watched before the search, so that no change can have been missed. */
static bool watch_folders(Rescan *rescan)
{
    Monitor *monitor = rescan->monitor;
    Strings *folders = &rescan->found.folders;
    vec_each (file, &rescan->found.masked)
        vec_push(folders, path_parent(&rescan->found.arena, file->path));
    size_t before = monitor->watch.folders.count;
    bool is_complete = monitor->watch.inotify >= 0;
    vec_each (folder, folders)
        is_complete = is_complete && monitor->watch.folders.count < MAX_WATCHES &&
                      (watch_add_folder(monitor, *folder) || errno == EACCES || is_missing(errno));
    return is_complete && monitor->watch.folders.count == before;
}

static int search_again(Monitor *monitor, Error *err)
{
    Masks *masks = &monitor->masks;
    CLEANUP(rescan_free) Rescan rescan = {monitor};
    if (secret_search(&masks->scope, &rescan.found, err) < 0)
        return -1;
    vec_each (guard, &rescan.found.guards)
        cover_wherever_shown(&rescan, guard);
    if (rescan.outdated.failed || rescan.commands_own.failed || rescan.found.arena.failed)
        return fail_memory(err);
    vec_free(&masks->commands_own);
    masks->commands_own = rescan.commands_own;
    rescan.commands_own = (Stamps){0};
    masks->is_watched = watch_folders(&rescan);
    masks->is_due = masks->was_put_off = false;
    masks->searched_us = now_us();
    if (rescan.has_new_covers && can_wrap_git(monitor) && update_git_wrapper(&rescan, err) < 0)
        return -1;
    return rescan.outdated.count ? held_mount(monitor, &rescan.outdated, err) : 0;
}

/* The Plan does not have the new covers, so held_repair does not see when a rename drops one. */
static int restore_new_covers(Monitor *monitor, Error *err)
{
    AUTO_VEC Mounts covers = {0};
    vec_each (cover, &monitor->masks.covers)
        if (!cover->planned)
            vec_push(&covers, cover->mount);
    if (covers.failed)
        return fail_memory(err);
    return guards_are_stale(&covers, monitor->walls[REPAIR_ROOT], -1)
               ? held_mount(monitor, &covers, err)
               : 0;
}

int masks_repair(Monitor *monitor, Error *err)
{
    Masks *masks = &monitor->masks;
    if (monitor->walls[REPAIR_ROOT] < 0 || monitor->has_ended)
        return 0;
    if (restore_new_covers(monitor, err) < 0)
        return -1;
    bool is_time = monitor->is_settling || now_us() >= masks->searched_us + UNWATCHED_INTERVAL_US;
    if (!masks->is_due && !masks->is_watched && !is_time) {
        masks->was_put_off = true;
        return 0;
    }
    if ((masks->is_due || !masks->is_watched) && search_again(monitor, err) < 0)
        return -1;
    masks->had_call = masks->open_calls > 0;
    return 0;
}

bool masks_note_event(Monitor *monitor, const char *folder, const struct inotify_event *event)
{
    Masks *masks = &monitor->masks;
    if (event->len == 0)
        return false;
    /* Builds make many folders, so a new one waits for the next look. */
    if (event->mask & IN_ISDIR && event->mask & (IN_CREATE | IN_MOVED_TO))
        masks->is_watched = false;
    bool matters = secret_format_of(path_name(folder), event->name) != SECRET_NONE ||
                   secret_format_of("", path_name(folder)) == SECRET_ENTRIES;
    vec_each (file, &masks->scope.masked)
        matters |= same(path_name(file->path), event->name);
    masks->is_due |= matters;
    return matters;
}
