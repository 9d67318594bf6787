/* Finding changes by their paths, and choosing among them. */
#include <fcntl.h>

#include "base/path.h"
#include "changes/changes.h"

/* The place of the first change that does not come before the path. */
static size_t place_of(const Changes *changes, const char *path)
{
    size_t low = 0;
    for (size_t high = changes->list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (path_compare(changes->list.items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Change *changes_find(const Changes *changes, const char *path)
{
    size_t place = place_of(changes, path);
    bool found = place < changes->list.count && same(changes->list.items[place].path, path);
    return found ? &changes->list.items[place] : NULL;
}

Change *changes_beneath(const Changes *changes, const char *path, Change **end)
{
    size_t first = place_of(changes, path);
    size_t past = first;
    while (past < changes->list.count && relative_within(changes->list.items[past].path, path))
        past++;
    *end = past > first ? &changes->list.items[past] : NULL;
    return past > first ? &changes->list.items[first] : NULL;
}

/* Returns whether the host or the sandbox has that path. */
static bool choose_in_part(Changes *part, const char *path)
{
    Change *end;
    for (Change *change = changes_beneath(part, path, &end); change != end; change++)
        change->chosen = true;
    if (end || part->host < 0)
        return true;
    AUTO_CLOSE int on_host = open_beneath(part->host, path, O_PATH | O_NOFOLLOW);
    return on_host >= 0;
}

/* A git folder outside the workdir answers to .git, and to its real path. */
static int choose_beneath(Changes *changes, const char *workdir, const char *given, bool strict,
                          Error *err)
{
    Arena *arena = &changes->arena;
    Changes *git = changes->git;
    const char *whole = path_clean(arena, path_join(arena, workdir, given));
    const char *path = whole;
    bool found;
    if (*given && path_within(whole, workdir)) {
        path = path_below(whole, workdir);
        found = choose_in_part(changes, path);
        if (git && (!*path || relative_within(path, ".git")))
            found |= choose_in_part(git, *path ? path_below(path, ".git") : "");
    } else if (*given && git && git->host >= 0 && path_within(whole, git->stack.source)) {
        found = choose_in_part(git, path_below(whole, git->stack.source));
    } else {
        return fail(err, "usage", "\"%s\" is not a path in the workdir %s", given, workdir);
    }
    if (found || !strict)
        return 0;
    fail(err, "no_change", "neither the workdir nor the changes have %s", path);
    return with_fix(err, "`hutch diff NAME --stat` lists the paths");
}

int changes_choose(Changes *changes, const char *workdir, const Strings *paths, bool strict,
                   Error *err)
{
    if (paths->count == 0 || (changes->layers.count == 0 && !changes->git))
        return 0;
    each_part (part, changes)
        vec_each (change, &part->list)
            change->chosen = false;
    vec_each (path, paths)
        if (choose_beneath(changes, changes->host < 0 ? workdir : changes->stack.source, *path,
                           strict, err) < 0)
            return -1;
    return changes->arena.failed ? fail_memory(err) : 0;
}

size_t changes_count_chosen(const Changes *changes)
{
    size_t count = 0;
    each_part (part, changes)
        vec_each (change, &part->list)
            count += change->chosen;
    return count;
}

size_t changes_count(const Changes *changes)
{
    return changes->list.count + (changes->git ? changes->git->list.count : 0);
}
