/* Comparing a repository with its snapshot, and putting back what a command has destroyed. */
#include "monitor/history/parts.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"

#define RESCUED "refs/hutch/before/"

typedef struct {
    Monitor *monitor;
    History *history;
    Arena arena;
    uint64_t deadline_us; /* for looking into folders that have not changed */
    /* Something is gone that git never removes, so no deletion is taken for git's. */
    bool is_destroyed;
    bool has_new_objects;
    size_t restored;
    int problem; /* the errno of a file that could not be put back */
} Check;

int history_open(Monitor *monitor, Error *err)
{
    vec_each (checkout, &monitor->checkouts) {
        bool is_known = checkout->is_made_inside;
        vec_each (history, &monitor->histories)
            is_known |= same((*history)->path, checkout->common);
        int folder = is_known ? -1 : folder_enter(AT_FDCWD, checkout->common);
        if (folder < 0 && (is_known || !is_passing_trouble(errno)))
            continue;
        History *history = folder < 0 ? NULL : arena_alloc(&monitor->arena, sizeof *history);
        if (!history || !vec_push(&monitor->histories, history))
            return fail_errno(err, "open %s", checkout->common);
        *history = (History){checkout->common, folder,        .store = -1,
                             .cache = -1,      .objects = -1, .refs = -1};
        gitlinks_load(monitor, history);
    }
    return 0;
}

void history_remember(Monitor *monitor)
{
    vec_each (history, &monitor->histories)
        snapshot_update(monitor, *history);
}

/* Whatever is in the way is a command's work, so it is kept for review and not deleted. */
static void move_obstacles_aside(Check *check, const char *path)
{
    History *history = check->history;
    struct stat info;
    for (const char *end = path; end; end = strchr(end + 1, '/')) {
        const char *next = strchr(end + 1, '/');
        const char *part = next ? arena_slice(&check->arena, path, (size_t)(next - path)) : path;
        if (file_look(history->folder, part, &info) == 0 && S_ISDIR(info.st_mode) != (next != NULL))
            keep_aside(check->monitor, path_join(&check->arena, history->path, part));
    }
}

static void put_back(Check *check, const Saved *saved)
{
    Content content = {{(char *)saved->data, saved->data ? saved->size : 0}, saved->mode};
    int folder = check->history->folder;
    struct stat info;
    errno = EIO;
    /* A large file that was cut short in place is cut short behind our descriptor too. */
    if (saved->data || (fstat(saved->fd, &info) == 0 && (uint64_t)info.st_size == saved->size)) {
        move_obstacles_aside(check, saved->path);
        if (content_store(folder, saved->path, &content, saved->fd) == 0) {
            check->restored++;
            return;
        }
    }
    check->problem = errno;
}

static bool is_there(const Check *check, const char *path)
{
    struct stat info;
    return file_look(check->history->folder, path, &info) == 0 && info.st_size > 0 &&
           !S_ISDIR(info.st_mode);
}

static bool has_changed(const Check *check, const Unit *unit)
{
    if (check->is_destroyed || !unit->stamp)
        return true;
    /* There are hundreds of these, and the shorter path is looked up sooner. */
    if (starts_with(unit->path, "objects/"))
        return stamp_of(check->history->objects, path_name(unit->path)) != unit->stamp;
    return stamp_of(check->history->folder, unit->path) != unit->stamp;
}

/*
 * Overwriting a file does not change its folder's ctime. Git never does that, so a large
 * repository's files are read only until the deadline, unless damage has been found.
 */
static bool may_be_overwritten(const Check *check, const Unit *unit)
{
    return !unit->is_cached || check->restored > 0 ||
           (check->deadline_us && now_us() < check->deadline_us);
}

static void list_files(Check *check, Unit *unit, SavedFiles *files)
{
    if (unit_files(check->history, unit, &check->arena, files) < 0)
        check->problem = EIO;
}

/* Objects. */

static bool is_overwritten(Check *check, const Saved *saved, const struct stat *info)
{
    AUTO_CONTENT Content now = {0};
    if (!saved->data)
        return false;
    return (uint64_t)info->st_size != saved->size ||
           (activity_covers(check->monitor, facts_from(info).changed) &&
            content_load(check->history->folder, saved->path, saved->size, &now) == 0 &&
            (now.data.size != saved->size ||
             memcmp(buf_text(&now.data), saved->data, saved->size) != 0));
}

static void add_lost(Check *check, const Unit *unit, bool is_changed, const SavedFiles *files,
                     SavedFiles *lost)
{
    /* A folder that has changed may be a link by now. One that has not need not be opened. */
    AUTO_CLOSE int folder = is_changed ? folder_enter(check->history->folder, unit->path) : -1;
    if (is_changed && folder < 0 && is_passing_trouble(errno)) {
        check->problem = errno;
        return;
    }
    vec_each (saved, files) {
        struct stat info;
        errno = 0;
        int found = is_changed ? fstatat(folder, path_name(saved->path), &info, AT_SYMLINK_NOFOLLOW)
                               : file_look(check->history->folder, saved->path, &info);
        bool is_file = found == 0 && S_ISREG(info.st_mode);
        if (!is_file && is_passing_trouble(errno))
            check->problem = errno;
        else if (is_file && is_overwritten(check, saved, &info))
            put_back(check, saved);
        else if (!is_file || (uint64_t)info.st_size != saved->size)
            vec_push(lost, *saved);
    }
}

static void note_new_folders(Check *check, Buf *ids)
{
    Stamp before = check->history->objects_stamp;
    if (before && before == stamp_of(check->history->folder, "objects"))
        return;
    AUTO_VEC Strings names = {0};
    best_effort(folder_names(check->history->folder, "objects", SIZE_MAX, &check->arena, &names));
    vec_each (name, &names) {
        const char *path =
            is_object_folder(*name) ? path_join(&check->arena, "objects", *name) : NULL;
        if (path && !snapshot_unit(check->history, path))
            ledger_note_folder(check->history, path, &(SavedFiles){0}, ids);
    }
}

/* A gc deletes files too, but has packed what they held. Only git can tell the two apart. */
static bool is_still_reachable(Check *check, const SavedFiles *lost)
{
    AUTO_VEC Refs tips = {0};
    bool is_partial = false;
    vec_each (saved, lost)
        is_partial |= ends_with(saved->path, ".promisor");
    return !check->is_destroyed && refs_before(check->history, &check->arena, &tips) &&
           git_has_all(check->monitor, check->history, &tips, is_partial);
}

static void check_objects(Check *check)
{
    History *history = check->history;
    AUTO_VEC SavedFiles lost = {0};
    AUTO_BUF Buf ids = {0};
    bool has_new_packs = false;
    vec_each (unit, &history->units) {
        AUTO_VEC SavedFiles files = {0};
        if (!starts_with(unit->path, "objects/"))
            continue;
        bool has_new_names = has_changed(check, unit);
        if (!has_new_names && !may_be_overwritten(check, unit))
            continue;
        list_files(check, unit, &files);
        add_lost(check, unit, has_new_names, &files, &lost);
        if (!has_new_names)
            continue;
        ledger_note_folder(history, unit->path, &files, &ids);
        has_new_packs |= same(unit->path, "objects/pack");
    }
    note_new_folders(check, &ids);
    check->has_new_objects = ids.size > 0;
    ledger_write(check->monitor, history, &ids, has_new_packs || lost.count > 0);
    if (lost.count > 0 && !is_still_reachable(check, &lost))
        vec_each (saved, &lost)
            put_back(check, saved);
}

/* Refs. */

static bool is_checked_out(Check *check, const char *name)
{
    vec_each (checkout, &check->monitor->checkouts) {
        if (!same(checkout->common, check->history->path) ||
            !path_within(checkout->gitdir, checkout->common))
            continue;
        const char *head =
            relative_join(&check->arena, path_below(checkout->gitdir, checkout->common), "HEAD");
        if (same(ref_target(check->history, head, &check->arena) ?: "", name))
            return true;
    }
    return false;
}

static int compare_refs(const void *a, const void *b)
{
    return strcmp(((const Ref *)a)->name, ((const Ref *)b)->name);
}

typedef struct {
    Refs refs; /* sorted */
    bool is_read;
    bool has_changed;
} Packed;

static bool is_packed(Check *check, Packed *packed, const char *name)
{
    AUTO_CONTENT Content text = {0};
    if (!packed->is_read && content_load(check->history->folder, "packed-refs", GIB, &text) == 0) {
        refs_parse_packed(&check->arena, &text.data, &packed->refs);
        vec_sort(&packed->refs, compare_refs);
    }
    packed->is_read = true;
    return packed->refs.count &&
           bsearch(&(Ref){name}, packed->refs.items, packed->refs.count, sizeof(Ref), compare_refs);
}

/* Git removes a ref's file only to pack the ref, or to delete it together with its reflog. */
static bool was_removed_by_git(Check *check, Packed *packed, const char *name)
{
    struct stat info;
    if (check->is_destroyed ||
        (file_look(check->history->folder, name, &info) == 0 && !S_ISDIR(info.st_mode)))
        return false;
    if (starts_with(name, "reftable/"))
        return is_there(check, "reftable/tables.list");
    if (is_packed(check, packed, name))
        return packed->has_changed;
    return !is_there(check, path_join(&check->arena, "logs", name)) && !is_checked_out(check, name);
}

static bool is_whole_ref(const Check *check, const Saved *saved)
{
    AUTO_CONTENT Content now = {0};
    ObjectId id;
    /* Other programs leave files there too, such as .DS_Store. */
    if (!starts_with(saved->path, "refs/") || !saved->data ||
        !id_parse(saved->data, saved->size, &id))
        return is_there(check, saved->path);
    if (content_load(check->history->folder, saved->path, PATH_MAX, &now) < 0)
        return is_passing_trouble(errno);
    return S_ISLNK(now.mode) || starts_with(buf_text(&now.data), "ref:") ||
           id_parse(buf_text(&now.data), now.data.size, &id);
}

static void check_refs(Check *check, bool packed_has_changed)
{
    Packed packed = {.has_changed = packed_has_changed};
    vec_each (unit, &check->history->units) {
        AUTO_VEC SavedFiles files = {0};
        if (!starts_with(unit->path, "ref") ||
            !(has_changed(check, unit) || may_be_overwritten(check, unit)))
            continue;
        list_files(check, unit, &files);
        vec_each (saved, &files)
            if (saved->size > 0 && !is_whole_ref(check, saved) &&
                !was_removed_by_git(check, &packed, saved->path))
                put_back(check, saved);
        if (check->is_destroyed)
            folder_make(check->history->folder, unit->path);
    }
    vec_free(&packed.refs);
}

/* After `rm -rf .git && git init`, a new branch of the same name would orphan old commits. */
static void rescue_replaced_refs(Check *check)
{
    enum {
        MAX_RESCUED = 1000
    };
    AUTO_VEC Refs tips = {0};
    refs_before(check->history, &check->arena, &tips);
    AUTO_VEC Strings done = {0};
    vec_each (tip, &tips) {
        ObjectId now;
        if (!starts_with(tip->name, "refs/heads/") || strstr(tip->name, "..") ||
            done.count == MAX_RESCUED || strings_contain(&done, tip->name))
            continue;
        vec_push(&done, tip->name);
        if (ref_resolve(check->history, tip->name, &now) && same(now.text, tip->id.text))
            continue;
        const char *name =
            arena_printf(&check->arena, RESCUED "%s", tip->name + strlen("refs/heads/"));
        const char *line = arena_printf(&check->arena, "%s\n", tip->id.text);
        put_back(check, &(Saved){name, S_IFREG | 0644, strlen(line), line, -1});
        keep_warn(check->monitor, "what %s named before the call is now %s", tip->name, name);
    }
}

/* Single files. */

static bool is_head(const Check *check, const char *path)
{
    AUTO_CONTENT Content head = {0};
    ObjectId id;
    return content_load(check->history->folder, path, PATH_MAX, &head) == 0 &&
           (starts_with(buf_text(&head.data), S_ISLNK(head.mode) ? "refs/" : "ref: refs/") ||
            id_parse(buf_text(&head.data), head.data.size, &id));
}

/* `git worktree remove` deletes the tree as well, so then its folder here is rightly gone. */
static bool has_lost_worktree(Check *check, const char *path)
{
    const char *gitdir =
        path_parent(&check->arena, path_join(&check->arena, check->history->path, path));
    vec_each (checkout, &check->monitor->checkouts)
        if (same(checkout->gitdir, gitdir) && checkout->top)
            return stamp_of(AT_FDCWD, path_join(&check->arena, checkout->top, ".git"));
    return false;
}

/* It starts with a comment, even when no ref is left, or else with an id. */
static bool is_packed_refs(const Check *check, const char *path)
{
    char start[40 + 1] = "";
    if (stamp_of(check->history->folder, path) == check->history->packed_refs)
        return true;
    AUTO_CLOSE int file = file_open_regular(check->history->folder, path);
    return file >= 0 && read(file, start, sizeof start - 1) > 0 &&
           (*start == '#' || strspn(start, "0123456789abcdef") == sizeof start - 1);
}

static bool is_whole(const Check *check, const char *path)
{
    const char *name = path_name(path);
    if (same(name, "HEAD"))
        return is_head(check, path);
    return same(name, "packed-refs") ? is_packed_refs(check, path) : is_there(check, path);
}

static bool is_lost(Check *check, const Saved *saved)
{
    const char *name = path_name(saved->path);
    if (saved->size == 0 || is_whole(check, saved->path))
        return false;
    if (starts_with(saved->path, "worktrees/"))
        return has_lost_worktree(check, saved->path);
    if (same(name, "stash"))
        return check->is_destroyed || is_there(check, "refs/stash");
    if (check->is_destroyed || same(name, "config") || same(name, "index"))
        return true;
    /* `git fetch --unshallow` and `git repack -a` make these two needless, by adding objects. */
    if (same(name, "shallow") || same(name, "alternates"))
        return !check->has_new_objects;
    return same(name, "packed-refs");
}

static void check_singles(Check *check)
{
    AUTO_VEC SavedFiles files = {0};
    list_files(check, snapshot_unit(check->history, ""), &files);
    vec_each (saved, &files)
        if (is_lost(check, saved))
            put_back(check, saved);
}

static bool is_replaced(const Check *check, int before, const char *name)
{
    struct stat was;
    struct stat now;
    if (before < 0 || fstat(before, &was) < 0)
        return false;
    if (file_look(check->history->folder, name, &now) < 0)
        return !is_passing_trouble(errno);
    return now.st_ino != was.st_ino;
}

static bool is_destroyed(Check *check)
{
    History *history = check->history;
    return is_replaced(check, history->objects, "objects") ||
           is_replaced(check, history->refs, "refs") ||
           (snapshot_single(history, "HEAD", &check->arena).path && !is_head(check, "HEAD")) ||
           (snapshot_unit(history, "refs/heads") && !stamp_of(history->folder, "refs/heads")) ||
           (snapshot_unit(history, "refs/tags") && !stamp_of(history->folder, "refs/tags")) ||
           (history->has_logs && !stamp_of(history->folder, "logs"));
}

/* Git makes these again, and fails on one that is damaged. */
static void drop_caches(const History *history)
{
    best_effort(file_unlink(history->folder, "objects/info/commit-graph"));
    best_effort(file_unlink(history->folder, "objects/pack/multi-pack-index"));
}

static void report(const Check *check)
{
    const char *path = check->history->path;
    if (check->restored > 0)
        keep_warn(check->monitor,
                  "the command deleted or damaged parts of git's history in %s, and %zu files from "
                  "before the "
                  "call were put back",
                  path, check->restored);
    if (check->problem)
        keep_warn(check->monitor, "not all of git's history in %s could be checked or put back: %s",
                  path, strerror(check->problem));
}

static void check_history(Monitor *monitor, History *history, uint64_t deadline_us)
{
    struct stat info;
    /* The folder is pinned inside, so only the host can have removed it. */
    if (!snapshot_unit(history, "") || fstat(history->folder, &info) < 0 || info.st_nlink == 0)
        return;
    if ((info.st_mode & S_IRWXU) != S_IRWXU && !(info.st_mode & S_IXUSR))
        folder_unlock(history->folder);
    Check check = {monitor, history, .deadline_us = deadline_us};
    check.is_destroyed = is_destroyed(&check);
    bool is_new = is_replaced(&check, history->refs, "refs") && is_head(&check, "HEAD");
    Stamp packed = stamp_of(history->folder, "packed-refs");
    check_objects(&check);
    check_singles(&check);
    check_refs(&check, packed && packed != history->packed_refs);
    if (check.is_destroyed || check.restored > 0)
        drop_caches(history);
    if (check.is_destroyed)
        folder_make(history->folder, "objects/pack");
    if (is_new)
        rescue_replaced_refs(&check);
    report(&check);
    arena_free(&check.arena);
    /* What has been dealt with must not be met again by a later check. */
    if (!monitor->has_ended && (check.restored > 0 || check.is_destroyed))
        snapshot_update(monitor, history);
}

void history_check(Monitor *monitor, uint64_t budget_us)
{
    uint64_t deadline_us = budget_us ? now_us() + budget_us : 0;
    vec_each (history, &monitor->histories)
        check_history(monitor, *history, deadline_us);
}
