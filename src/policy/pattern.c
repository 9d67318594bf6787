/*
 * The tree is walked once. Each folder on the way carries the set of the pattern's components that
 * its entries could match next, so several `**` cost no more than one.
 */
#include "policy/pattern.h"

#include <fnmatch.h>

#include "base/path.h"
#include "policy/host.h"
#include "policy/inspect.h"

enum {
    MAX_COMPONENTS = 63,
    MAX_ENTRIES = 5000000,
};

typedef uint64_t Positions; /* bit n: component n is next; bit `count`: all have matched */

typedef struct {
    const char *path;
    Positions positions;
} Pending;

typedef struct {
    View *view;
    Arena arena;
    const char *components[MAX_COMPONENTS]; /* as fnmatch takes them */
    size_t count;
    VEC(Pending) pending;
    size_t entries;
    Strings *found;
} Walk;

static void walk_free(Walk *walk)
{
    arena_free(&walk->arena);
    vec_free(&walk->pending);
}

bool path_has_wildcard(const char *path)
{
    return strpbrk(path, "*?");
}

/* Brackets are no wildcards here: web frameworks name folders `[id]`. */
static const char *escape(Arena *arena, const char *component)
{
    AUTO_BUF Buf escaped = {0};
    for (const char *at = component; *at; at++) {
        if (strchr("[\\", *at))
            buf_putc(&escaped, '\\');
        buf_putc(&escaped, *at);
    }
    arena->failed |= escaped.failed;
    return arena_copy(arena, buf_text(&escaped));
}

static Positions bit(size_t position)
{
    return (Positions)1 << position;
}

/* `**` may stand for no folder at all, but at the end it needs an entry. */
static Positions skip_stars(const Walk *walk, Positions positions)
{
    for (size_t at = 0; at + 1 < walk->count; at++)
        if (positions & bit(at) && same(walk->components[at], "**"))
            positions |= bit(at + 1);
    return positions;
}

/* `**` enters no link, which could lead in a circle, and no .git, which a match would break. */
static Positions advance(const Walk *walk, Positions positions, const char *name, bool is_link)
{
    Positions next = 0;
    for (size_t at = 0; at < walk->count; at++) {
        if (!(positions & bit(at)))
            continue;
        const char *component = walk->components[at];
        bool is_stars = same(component, "**");
        if (same(name, ".git") && !same(component, name))
            continue;
        if (is_stars && at + 1 < walk->count)
            next |= is_link ? 0 : bit(at);
        else if (fnmatch(component, name, 0) == 0)
            next |= bit(at + 1);
    }
    return skip_stars(walk, next);
}

static void visit(Walk *walk, const Pending *folder, DIR *listing, const struct dirent *entry)
{
    bool is_link = entry_is(listing, entry, DT_LNK);
    Positions next = advance(walk, folder->positions, entry->d_name, is_link);
    if (next & bit(walk->count)) {
        vec_push(walk->found, path_join(walk->view->arena, folder->path, entry->d_name));
    } else if (next && (is_link || entry_is(listing, entry, DT_DIR))) {
        Resolved end = {.real = path_join(&walk->arena, folder->path, entry->d_name)};
        if (!is_link || resolve_below(&walk->arena, folder->path, entry->d_name, &end))
            vec_push(&walk->pending, (Pending){end.real, next});
    }
}

/* A command could shut a folder so that the next search misses it, and then open it again. */
static int check_unlisted(View *view, const char *folder, Error *err)
{
    int cause = errno;
    struct stat info;
    if (cause == ENAMETOOLONG && view_is_writable(view, folder))
        return fail_errno_as(err, "policy", "search %s", view_quote(view, folder));
    if (cause != EACCES || !view_is_writable(view, folder))
        return 0;
    while (lstat(folder, &info) < 0 && !same(folder, "/"))
        folder = path_parent(view->arena, folder);
    if (info.st_uid != geteuid())
        return 0;
    fail(err, "policy", "the folder %s may not be searched", view_quote(view, folder));
    return with_fix(err, "chmod u+rx %s", view_quote(view, folder));
}

static int search_folder(Walk *walk, Pending folder, Error *err)
{
    if (path_within(folder.path, "/proc") || path_within(folder.path, "/sys"))
        return 0;
    AUTO_DIR DIR *listing = inspect_folder(folder.path);
    if (!listing)
        return check_unlisted(walk->view, folder.path, err);
    for (const struct dirent *entry; (entry = host_next_entry(listing, folder.path));) {
        if (++walk->entries > MAX_ENTRIES) {
            fail(err, "policy", "the search passes more than %d files", MAX_ENTRIES);
            return with_fix(err, "start the pattern at a deeper folder");
        }
        visit(walk, &folder, listing, entry);
    }
    return 0;
}

/* The longest start of the pattern that has no wildcard, or that the workdir's own path has. */
static size_t measure_start(const View *view, const char *pattern)
{
    size_t length =
        view->workdir && path_within(pattern, view->workdir) ? strlen(view->workdir) : 0;
    length += strcspn(pattern + length, "*?");
    while (length > 0 && pattern[length] && pattern[length] != '/')
        length--;
    return length;
}

int pattern_find(View *view, const char *pattern, Strings *found, Error *err)
{
    CLEANUP(walk_free) Walk walk = {.view = view, .found = found};
    size_t length = measure_start(view, pattern);
    const char *rest = pattern[length] ? pattern + length + 1 : NULL;
    for (const char *component; (component = next_word(&walk.arena, &rest, '/'));) {
        if (walk.count == MAX_COMPONENTS)
            return fail(err, "policy", "a pattern may have at most %d parts", MAX_COMPONENTS);
        if (same(component, ".."))
            return fail(err, "policy", "\"..\" cannot follow a wildcard");
        walk.components[walk.count++] = escape(&walk.arena, component);
    }
    Resolved start;
    resolve_path(&walk.arena, arena_slice(&walk.arena, pattern, MAX(length, 1)), &start);
    vec_push(&walk.pending, (Pending){start.real, skip_stars(&walk, bit(0))});
    while (walk.pending.count > 0)
        if (search_folder(&walk, walk.pending.items[--walk.pending.count], err) < 0)
            return -1;
    return walk.arena.failed || walk.pending.failed || found->failed ? fail_memory(err) : 0;
}
