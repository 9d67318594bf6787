#include "changes/history.h"

#include <fcntl.h>
#include <limits.h>

#include "base/path.h"

/* A git folder of the host's, and the changes at and beneath it. */
typedef struct {
    Changes *part;
    const char *path;
    Change *first;
    Change *end;
} GitFolder;

typedef VEC(GitFolder) GitFolders;

static const char *below(const GitFolder *git, const Change *change)
{
    return path_below(change->path, git->path);
}

static const char *inside(const GitFolder *git, const char *name)
{
    return relative_join(&git->part->arena, git->path, name);
}

static bool host_has(const GitFolder *git, const char *name)
{
    AUTO_CLOSE int fd = open_beneath(git->part->host, inside(git, name), O_PATH | O_NOFOLLOW);
    return fd >= 0;
}

/* Whether the path starts with a name under which git keeps history. */
static bool starts_with_history(const char *path)
{
    static const char *const names[] = {"HEAD", "objects", "packed-refs", "refs", "reftable"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (relative_within(path, names[i]))
            return true;
    return false;
}

/* Finds the git folders in which a change replaces or deletes anything under such a name. */
static void find_git_folders(Changes *part, GitFolders *out)
{
    AUTO_VEC Strings above = {0}; /* the folders that were tried on the way to this change */
    vec_each (change, &part->list) {
        while (above.count && !relative_within(change->path, above.items[above.count - 1]))
            above.count--;
        for (const char *name = change->path; change->before.mode && *name;
             name += strcspn(name, "/"), name += *name == '/') {
            if (!starts_with_history(name))
                continue;
            size_t length = (size_t)(name - change->path) - (name > change->path);
            GitFolder git = {part, arena_slice(&part->arena, change->path, length)};
            if (strings_contain(&above, git.path) || !vec_push(&above, git.path) ||
                !host_has(&git, "HEAD") ||
                (!host_has(&git, "objects") && !host_has(&git, "commondir")))
                continue;
            git.first = changes_beneath(part, git.path, &git.end);
            vec_push(out, git);
        }
    }
    part->arena.failed |= out->failed || above.failed;
}

static bool is_removed(const Change *change)
{
    return change && change->before.mode && !same_type(change->before.mode, change->after.mode);
}

/* A loose object, a pack, or a folder of loose objects. */
static bool is_object(const char *name)
{
    if (!starts_with(name, "objects/"))
        return false;
    name += strlen("objects/");
    return starts_with(name, "pack/pack-") ||
           (strspn(name, "0123456789abcdef") == 2 && (name[2] == '/' || !name[2]));
}

/* The first line of a small file: the sandbox's if it has changed it and `after` is set. */
static const char *first_line(const GitFolder *git, const char *name, bool after)
{
    Change host = {inside(git, name), .before.mode = S_IFREG};
    const Change *change = after ? changes_find(git->part, host.path) : NULL;
    AUTO_CLOSE int fd =
        change ? change_open_after(git->part, change) : change_open_before(git->part, &host);
    AUTO_BUF Buf text = {0};
    if (fd < 0 || content_read(fd, S_IFREG, &text, PATH_MAX) < 0)
        return "";
    return arena_slice(&git->part->arena, buf_text(&text), strcspn(buf_text(&text), "\r\n"));
}

/* git moves the current branch into packed-refs, but never deletes it. */
static bool loses_current_branch(const GitFolder *git)
{
    const char *head = first_line(git, "HEAD", true);
    return starts_with(head, "ref: ") && !changes_find(git->part, inside(git, "packed-refs")) &&
           is_removed(changes_find(git->part, inside(git, head + strlen("ref: "))));
}

static bool is_damage(const GitFolder *git, const Change *change)
{
    static const char *const lasting[] = {
        "HEAD",        "objects",  "objects/info/alternates", "refs", "refs/heads",
        "packed-refs", "reftable", "reftable/tables.list"};
    const char *name = below(git, change);
    if (baseline_original(&git->part->baseline, change->path).flags & ORIGINAL_HISTORY)
        return true;
    if (is_one_of(name, lasting, COUNT(lasting)) && is_removed(change))
        return true;
    if (!S_ISREG(change->before.mode) || !change->after.mode || !starts_with_history(name))
        return false;
    if (is_object(name))
        return !ends_with(name, ".bitmap") && change_has_new_content(git->part, change);
    return !relative_within(name, "objects") && change->before.size && !change->after.size;
}

static bool is_repacked(const GitFolder *git)
{
    /* A folder of objects that was deleted and made again belongs to another repository. */
    if (baseline_original(&git->part->baseline, inside(git, "objects")).flags & ORIGINAL_LISTED)
        return false;
    for (const Change *change = git->first; change < git->end; change++)
        if (!change->before.mode && starts_with(below(git, change), "objects/pack/") &&
            ends_with(change->path, ".pack"))
            return true;
    return false;
}

static bool deletes_object(const GitFolder *git, const Change *change)
{
    return is_object(below(git, change)) && !change->after.mode;
}

static bool is_damaged(const GitFolder *git)
{
    bool deletes_objects = false;
    for (const Change *change = git->first; change < git->end; change++) {
        if (is_damage(git, change))
            return true;
        deletes_objects |= deletes_object(git, change);
    }
    return (deletes_objects && !is_repacked(git)) || loses_current_branch(git);
}

/* `git worktree prune` takes a worktree that the sandbox cannot see for one that is gone. */
static bool orphans_worktree(Changes *changes, const GitFolder *git)
{
    if (!is_removed(changes_find(git->part, inside(git, "HEAD"))))
        return false;
    Arena *arena = &git->part->arena;
    const char *folder = path_join(arena, git->part->stack.source, git->path);
    const char *file =
        path_clean(arena, path_join(arena, folder, first_line(git, "gitdir", false)));
    each_part (part, changes)
        if (part->host >= 0 && path_within(file, part->stack.source) &&
            is_removed(changes_find(part, path_below(file, part->stack.source))))
            return false;
    return access(file, F_OK) == 0;
}

static void hold_in_part(Changes *changes, Changes *part)
{
    AUTO_VEC GitFolders folders = {0};
    find_git_folders(part, &folders);
    vec_each (git, &folders) {
        bool hold = host_has(git, "objects") ? is_damaged(git) : orphans_worktree(changes, git);
        for (Change *change = git->first; change < git->end; change++) {
            change->held |= hold ? HELD_HISTORY : 0;
            /* Objects are named by content, so it is no conflict if the host has packed one. */
            if (change->conflict == CONFLICT_DELETED && is_object(below(git, change)))
                change->conflict = CONFLICT_NONE;
            change->chosen &= hold || !deletes_object(git, change);
        }
    }
    size_t kept = 0;
    vec_each (change, &part->list) {
        change->chosen |= (change->held & HELD_HISTORY) != 0;
        if (change->chosen)
            part->list.items[kept++] = *change;
    }
    part->list.count = kept;
}

void history_hold(Changes *changes)
{
    each_part (part, changes)
        hold_in_part(changes, part);
}

/* NOLINTNEXTLINE(misc-no-recursion): the length of a path limits the depth */
static bool was_used(Changes *part, const char *path, Time since)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Entries entries = {0};
    AUTO_CLOSE int folder = open_beneath(part->host, path, O_PATH | O_DIRECTORY);
    if (folder < 0 || entries_add_hidden(&entries, folder, &arena) < 0 || entries.failed)
        return true;
    vec_each (entry, &entries) {
        const char *child = relative_join(&arena, path, entry->name);
        const Change *undone = changes_find(part, child);
        Facts facts;
        if (facts_at(folder, entry->name, &facts) < 0)
            return true;
        if (S_ISDIR(facts.mode) ? !same(entry->name, "objects") && was_used(part, child, since)
                                : facts.modified > since && (!undone || undone->conflict))
            return true;
    }
    return false;
}

void history_spare_objects(Changes *changes, Time since)
{
    each_part (part, changes) {
        AUTO_VEC GitFolders folders = {0};
        find_git_folders(part, &folders);
        vec_each (git, &folders) {
            if (is_removed(changes_find(part, inside(git, "objects"))) ||
                !was_used(part, git->path, since))
                continue;
            for (Change *change = git->first; change < git->end; change++)
                change->chosen &= !deletes_object(git, change);
        }
    }
}
