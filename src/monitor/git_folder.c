/*
 * Checks the config, hooks and commondir of git folders where no mount protects them: names that
 * were absent at the start, and whole repositories that a command has made or could remove.
 */
#include "monitor/state.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "monitor/history/history.h"
#include "policy/git/config.h"
#include "policy/git/index.h"
#include "policy/git/made_inside.h"
#include "policy/git/repository.h"
#include "policy/look.h"

#define MAX_INDEX_SIZE (256 * MIB)

enum {
    MAX_FOLDERS = 4096,
    MAX_NAMES = 4096, /* read from one folder */
    MAX_GITLINKS = 4096,
    INSTALL_GRACE_US = 1000 * 1000,
    DEEP_GRACE_US = 60 * 1000 * 1000,
    /* For a search of the whole tree, where an index cannot say where its repositories are. */
    FULL_SEARCH_US = 5 * 1000 * 1000,
};

static const char *const watched_files[] = {"config", "config.worktree", "commondir"};

void accepted_set(Accepted *accepted, const char *text)
{
    char *copy = strdup(text);
    free(accepted->text);
    accepted->text = copy;
}

/* Does nothing if the file has changed since it was judged, as a command may have written it. */
static void accept_file(const char *path, Stamp judged, Accepted *accepted)
{
    AUTO_CONTENT Content content = {0};
    bool is_text = judged && content_load(AT_FDCWD, path, CONFIG_MAX_SIZE, &content) == 0 &&
                   S_ISREG(content.mode);
    if (judged && stamp_of(AT_FDCWD, path) != judged)
        return;
    accepted->stamp = judged;
    accepted_set(accepted, is_text ? buf_text(&content.data) : "");
}

/* What a command may have done to a file, judged by its timestamps. */
typedef struct {
    bool is_born; /* made by a command */
    bool is_written;
    bool is_touched; /* in any way, also by chmod or a rename */
} Touch;

static Time time_of(struct statx_timestamp stamp)
{
    return time_from((struct timespec){stamp.tv_sec, stamp.tv_nsec});
}

static Touch touch_by_command(Monitor *monitor, const char *path)
{
    struct statx info;
    if (!stamp_of(AT_FDCWD, path) ||
        statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &info) < 0 ||
        !activity_covers(monitor, time_of(info.stx_ctime)))
        return (Touch){0};
    /* Without a birth time, the mtime proves nothing, since a command can set it back. */
    bool knows_birth = info.stx_mask & STATX_BTIME;
    bool is_born = knows_birth && activity_covers(monitor, time_of(info.stx_btime));
    return (Touch){is_born,
                   is_born || !knows_birth || activity_covers(monitor, time_of(info.stx_mtime)),
                   true};
}

/* A `chmod -R` over the user's own repositories does not count. */
static bool is_by_command(Monitor *monitor, const char *path)
{
    return touch_by_command(monitor, path).is_written;
}

/* Renaming a folder changes its ctime and its parent's mtime, but no time of what is in it. */
static bool was_made_or_moved_here(Monitor *monitor, const char *path, const char *name_in_it)
{
    AUTO_ARENA Arena arena = {0};
    Touch touch = touch_by_command(monitor, path);
    return touch.is_born ||
           (touch.is_touched && !touch.is_written &&
            is_by_command(monitor, path_parent(&arena, path)) &&
            !touch_by_command(monitor, path_join(&arena, path, name_in_it)).is_touched);
}

static void record_start(Monitor *monitor, GitFolder *folder, bool is_known)
{
    AUTO_ARENA Arena arena = {0};
    folder->is_doubted = !is_known && was_made_or_moved_here(monitor, folder->path, "config");
    folder->is_new = !is_known && touch_by_command(monitor, folder->path).is_born;
    for (size_t i = 0; i < COUNT(watched_files); i++) {
        const char *path = path_join(&arena, folder->path, watched_files[i]);
        Stamp stamp = stamp_of(AT_FDCWD, path);
        if (is_known || !(folder->is_doubted || is_by_command(monitor, path)))
            accept_file(path, stamp, &folder->files[i]);
    }
    if (is_known) {
        folder->index = stamp_of(AT_FDCWD, path_join(&arena, folder->path, "index"));
        folder->old_index = file_open_regular(AT_FDCWD, path_join(&arena, folder->path, "index"));
    }
    if (is_known || !is_by_command(monitor, folder->path))
        rebase_look(monitor, folder, true, true);
}

/* An added folder may hold mounts that the sandbox had before, which an earlier monitor watches. */
static bool is_another_monitors(const Monitor *monitor, const char *path)
{
    const Mount *holder =
        monitor->traits.is_for_grant ? mounts_holder_of_path(&monitor->mounts, path) : NULL;
    return holder && holder->flags & MOUNT_KEPT;
}

static GitFolder *add(Monitor *monitor, const char *path, const char *top, bool is_known)
{
    vec_each (known, &monitor->git_folders)
        if (same((*known)->path, path)) {
            (*known)->top = (*known)->top ?: top ? arena_copy(&monitor->arena, top) : NULL;
            return *known;
        }
    if (!keep_root_of(monitor, path) || is_another_monitors(monitor, path))
        return NULL;
    GitFolder *folder = monitor->git_folders.count < MAX_FOLDERS
                            ? arena_alloc(&monitor->arena, sizeof *folder)
                            : NULL;
    if (!folder || !vec_push(&monitor->git_folders, folder)) {
        keep_warn(
            monitor,
            "there are too many repositories to check %s; look at it before you use git there",
            path);
        return NULL;
    }
    *folder = (GitFolder){arena_copy(&monitor->arena, path),
                          top ? arena_copy(&monitor->arena, top) : NULL, .old_index = -1};
    folder->is_known = is_known;
    record_start(monitor, folder, is_known);
    return folder;
}

/* Editors look for repositories just below the folder that they open, and git in its own folder. */
static bool is_found_by_editors(const Monitor *monitor, const GitFolder *folder)
{
    AUTO_ARENA Arena arena = {0};
    const char *place = folder->top ?: folder->path;
    return strings_contain(&monitor->roots, place) || strings_contain(&monitor->gitlinks, place) ||
           strings_contain(&monitor->roots, path_parent(&arena, place)) ||
           strstr(folder->path, "/.git/");
}

GitFolder *git_folder_add(Monitor *monitor, const char *path, const char *top)
{
    size_t count = monitor->git_folders.count;
    GitFolder *folder = add(monitor, path, top, false);
    /* Records the user's own repository, so that later sandboxes guard it from their start. */
    if (folder && monitor->git_folders.count > count && top && !folder->is_new &&
        !folder->is_doubted)
        gitlinks_remember(monitor, NULL, top);
    /* A test suite makes repositories with hooks and settings, and needs them for a while. */
    if (folder && monitor->git_folders.count > count && folder->is_new &&
        !is_found_by_editors(monitor, folder))
        folder->wait_until_us = now_us() + DEEP_GRACE_US;
    return folder;
}

void git_folders_open(Monitor *monitor)
{
    vec_each (checkout, &monitor->checkouts) {
        GitFolder *folder = monitor->traits.allow_git_config
                                ? NULL
                                : add(monitor, checkout->gitdir, checkout->top, true);
        if (folder)
            folder->is_new = checkout->is_made_inside;
        /* Its .git may be a pointer that nothing covers. */
        if (folder && checkout->top &&
            (checkout->is_made_inside || !path_within(checkout->gitdir, checkout->top)))
            vec_push(&monitor->gitlinks, checkout->top);
    }
}

void git_folders_mark_new(Monitor *monitor)
{
    vec_each (folder, &monitor->git_folders)
        if ((*folder)->is_new && !(*folder)->is_users && (*folder)->top &&
            !strings_contain(&monitor->roots, (*folder)->top))
            (*folder)->is_marked = store_mark_made_inside(monitor, (*folder)->path);
}

/* Links are followed here as git would follow them, but only to learn the path. */
const char *git_folder_of_tree(Arena *arena, const char *top)
{
    char real[PATH_MAX];
    AUTO_CONTENT Content pointer = {0};
    if (!realpath(path_join(arena, top, ".git"), real))
        return NULL;
    if (content_load(AT_FDCWD, real, GIT_MAX_POINTER, &pointer) < 0)
        return errno == EINVAL ? arena_copy(arena, real) : NULL;
    const char *text = buf_text(&pointer.data);
    size_t length = strlen(text);
    while (length > 0 && strchr("\r\n", text[length - 1]))
        length--;
    if (!starts_with(text, "gitdir: ") || length <= strlen("gitdir: "))
        return NULL;
    const char *named = arena_slice(arena, text, length) + strlen("gitdir: ");
    return realpath(path_join(arena, top, named), real) ? arena_copy(arena, real) : NULL;
}

/* Has all in it checked as a command's work, whatever its times say. */
static void doubt(GitFolder *folder)
{
    folder->wait_until_us = 0;
    if (folder->is_known || folder->is_doubted)
        return;
    folder->is_doubted = true;
    for (size_t i = 0; i < COUNT(watched_files); i++) {
        folder->files[i].stamp = 0;
        accepted_set(&folder->files[i], "");
    }
}

GitFolder *git_folder_add_tree(Monitor *monitor, const char *top)
{
    AUTO_ARENA Arena arena = {0};
    const char *pointer = path_join(&arena, top, ".git");
    const char *path = git_folder_of_tree(&arena, top);
    struct stat info;
    if (file_look(AT_FDCWD, pointer, &info) < 0)
        return NULL;
    bool is_planted = !S_ISDIR(info.st_mode) && is_by_command(monitor, pointer);
    /* Git reads a pointer of up to 1 MiB. One that we cannot follow could lead anywhere. */
    if (!path && is_planted && (S_ISLNK(info.st_mode) || info.st_size > GIT_MAX_POINTER))
        keep_aside(monitor, pointer);
    size_t count = monitor->git_folders.count;
    GitFolder *folder = path ? git_folder_add(monitor, path, top) : NULL;
    if (folder && is_planted && monitor->git_folders.count > count)
        doubt(folder);
    return folder;
}

/* The one form that `git worktree add` writes, which leads to the repository around it. */
#define WORKTREES_POINTER "../..\n"

static void filter_commondir(Monitor *monitor, const GitFolder *folder, const char *path,
                             Accepted *accepted)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CONTENT Content now = {0};
    const char *list = path_parent(&arena, folder->path);
    bool is_worktree = same(path_name(list), "worktrees");
    const char *before = accepted->text ?: "";
    /* It may have been seen empty or absent, halfway through the command's write. */
    if (!*before && is_worktree)
        before = WORKTREES_POINTER;
    bool is_text = content_load(AT_FDCWD, path, GIT_MAX_POINTER, &now) == 0 && S_ISREG(now.mode);
    if (is_text && is_worktree &&
        (now.data.size == 0 || same(buf_text(&now.data), WORKTREES_POINTER))) {
        git_folder_add(monitor, path_parent(&arena, list), NULL);
        accepted_set(accepted, buf_text(&now.data));
    } else if (!is_text || !*before || !same(buf_text(&now.data), before)) {
        keep_aside(monitor, path);
        if (*before)
            best_effort(content_store(
                AT_FDCWD, path, &(Content){{(char *)before, strlen(before)}, S_IFREG | 0644}, -1));
    }
}

static void look_at_file(Monitor *monitor, GitFolder *folder, size_t which, bool is_first)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = path_join(&arena, folder->path, watched_files[which]);
    Accepted *accepted = &folder->files[which];
    Stamp stamp = stamp_of(AT_FDCWD, path);
    if (stamp == accepted->stamp)
        return;
    Held *cover = held_find(monitor, path);
    bool by_command = cover ? cover->is_suspect
                            : is_first || activity_has_run(monitor) || is_by_command(monitor, path);
    if (!stamp || !by_command || strings_contain(&monitor->written, path) ||
        keep_is_applied(monitor, path)) {
        accept_file(path, stamp, accepted);
        return;
    }
    if (same(watched_files[which], "commondir"))
        filter_commondir(monitor, folder, path, accepted);
    else
        config_filter(monitor, folder, path, accepted);
    /* If it was written again meanwhile, the stamp is cleared so that it is checked again. */
    accepted->stamp = stamp_of(AT_FDCWD, path) == stamp ? stamp : 0;
    if (cover)
        cover->is_suspect = !accepted->stamp || file_has_writer(AT_FDCWD, path);
    monitor->wants_retry |= cover != NULL;
}

/* An installer writes a hook and then makes it executable, and git runs it only after that. */
static bool is_being_installed(const char *hook)
{
    struct stat info;
    return lstat(hook, &info) == 0 && S_ISREG(info.st_mode) && !(info.st_mode & 0111) &&
           time_now() - facts_from(&info).changed < INSTALL_GRACE_US * (Time)1000;
}

static void look_at_hooks(Monitor *monitor, const GitFolder *folder)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    const char *hooks = path_join(&arena, folder->path, "hooks");
    if (held_find(monitor, hooks) || strings_contain(&monitor->written, hooks) ||
        (folder->is_known && !monitor->activity.periods.count))
        return;
    int more = folder_names(AT_FDCWD, hooks, MAX_NAMES, &arena, &names);
    /* `git init` may make it the next moment, and it is then looked at again. */
    if (more < 0 && errno == ENOENT)
        return;
    if (more != 0 && (folder->is_doubted || is_by_command(monitor, hooks))) {
        keep_aside(monitor, hooks);
        return;
    }
    vec_each (name, &names) {
        const char *hook = path_join(&arena, hooks, *name);
        if (ends_with(*name, ".sample"))
            continue;
        if (!monitor->is_settling && is_being_installed(hook) && is_by_command(monitor, hook))
            monitor->wants_retry = true;
        else if ((folder->is_doubted || is_by_command(monitor, hook) ||
                  was_made_or_moved_here(monitor, hooks, *name)) &&
                 !strings_contain(&monitor->written, hook) && !keep_is_applied(monitor, hook))
            keep_aside(monitor, hook);
    }
}

/* A submodule's name may hold slashes, so its git folder lies at any depth. */
static void add_folders_below(Monitor *monitor, const char *list)
{
    if (access(list, F_OK) < 0 && errno == ENOENT)
        return;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings queue = {0};
    vec_push(&queue, list);
    for (size_t next = 0; next < queue.count && next < MAX_FOLDERS; next++) {
        AUTO_VEC Strings names = {0};
        char real[PATH_MAX];
        const char *path = realpath(queue.items[next], real) ? arena_copy(&arena, real) : NULL;
        if (!path || !keep_root_of(monitor, path) ||
            folder_names(AT_FDCWD, path, MAX_NAMES, &arena, &names) < 0)
            continue;
        bool is_git = strings_contain(&names, "HEAD") || strings_contain(&names, "commondir");
        if (is_git || (next > 0 && strings_contain(&names, "objects")))
            git_folder_add(monitor, path, NULL);
        vec_each (name, &names)
            if (!is_git || !is_gits_own(*name))
                vec_push(&queue, path_join(&arena, path, *name));
    }
}

static bool read_gitlinks(Arena *arena, int index, Strings *found)
{
    AUTO_BUF Buf bytes = {0};
    return index >= 0 && lseek(index, 0, SEEK_SET) == 0 &&
           read_all(index, &bytes, MAX_INDEX_SIZE) == 0 &&
           index_list_gitlinks(arena, &bytes, MAX_GITLINKS, found);
}

/* The host's `git status` enters each repository that the index names, and obeys its config. */
static void look_at_index(Monitor *monitor, GitFolder *folder)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = path_join(&arena, folder->path, "index");
    Stamp stamp = stamp_of(AT_FDCWD, path);
    if (!folder->top || stamp == folder->index)
        return;
    AUTO_CLOSE int before = take_fd(&folder->old_index);
    folder->index = stamp;
    folder->old_index = file_open_regular(AT_FDCWD, path);
    AUTO_VEC Strings links = {0};
    AUTO_VEC Strings old_links = {0};
    if (!stamp || !activity_has_run(monitor))
        return;
    if (!read_gitlinks(&arena, folder->old_index, &links))
        search_now(monitor, FULL_SEARCH_US);
    struct stat old;
    /* An index that was written in place cannot say what it had before. */
    if (links.count > 0 && fstat(before, &old) == 0 && old.st_nlink == 0)
        read_gitlinks(&arena, before, &old_links);
    vec_each (link, &links) {
        const char *top = path_clean(&arena, path_join(&arena, folder->top, *link));
        GitFolder *nested = git_folder_add_tree(monitor, top);
        if (strings_contain(&old_links, *link))
            continue;
        if (nested && (folder->is_known || folder->is_doubted))
            doubt(nested);
        else if (!nested)
            gitlinks_remember(monitor, folder, top);
    }
}

static void look_at(Monitor *monitor, GitFolder *folder, bool settling)
{
    AUTO_ARENA Arena arena = {0};
    if (!settling && now_us() < folder->wait_until_us)
        return;
    folder->wait_until_us = 0;
    if (folder->is_marked && !activity_has_run(monitor))
        folder->is_users |= !repository_is_made_inside(&arena, monitor->state, folder->path);
    bool is_first = !folder->is_known && (!folder->was_seen || folder->is_doubted);
    for (size_t i = 0; i < COUNT(watched_files); i++)
        look_at_file(monitor, folder, i, is_first);
    look_at_hooks(monitor, folder);
    rebase_look(monitor, folder, false, settling);
    folder->was_seen = true;
    folder->is_doubted = false;
    if (!monitor->activity.periods.count)
        return;
    add_folders_below(monitor, path_join(&arena, folder->path, "worktrees"));
    add_folders_below(monitor, path_join(&arena, folder->path, "modules"));
}

void git_folders_look(Monitor *monitor, bool settling)
{
    if (monitor->traits.allow_git_config)
        return;
    vec_each (top, &monitor->gitlinks)
        git_folder_add_tree(monitor, *top);
    /* Each step can add folders, and an index can cast doubt on one that has been looked at. */
    for (size_t i = 0; i < monitor->git_folders.count; i++) {
        if (settling || monitor->is_ticking)
            look_at_index(monitor, monitor->git_folders.items[i]);
        look_at(monitor, monitor->git_folders.items[i], settling);
    }
    for (size_t i = 0; i < monitor->git_folders.count; i++)
        if (monitor->git_folders.items[i]->is_doubted)
            look_at(monitor, monitor->git_folders.items[i], settling);
}
