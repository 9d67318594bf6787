#include "tools/files/near.h"

#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "base/vec.h"
#include "helper/builtin/tools.h"
#include "tools/files/inside.h"

enum {
    MOST_NAMED = 3,
    MOST_LISTED_TEXT = 300, /* bytes; an Error's fix is short */
    MOST_MISSING_FOLDERS = 8,
    MOST_TRIED = 10,
    FAR = 100,
};

typedef struct {
    const char *path;
    size_t distance;
    bool is_sure; /* it was listed, and not put together */
} Candidate;

typedef struct {
    Arena arena;
    VEC(Candidate) candidates;
} Search;

/* A reply should not wait long for a hint, so each search gets 200 ms. */
static bool list(const char *folder, const char *pattern, Buf *found)
{
    const char *argv[] = {BUILTIN_GLOB, folder, pattern, "5000", "200", NULL};
    GlobHead head;
    Error ignored;
    return inside_query(&(Query){argv, "search", &head, sizeof head, found}, &ignored) == 0;
}

static char *lower_case(Arena *arena, const char *name)
{
    char *copy = (char *)arena_copy(arena, name);
    for (char *at = copy; !arena->failed && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static size_t stem_size(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && dot > name ? (size_t)(dot - name) : strlen(name);
}

/* Near are another case, a slip or two in typing, and another ending. */
static size_t distance_of(Arena *arena, const char *wanted, const char *name)
{
    wanted = lower_case(arena, wanted);
    name = lower_case(arena, name);
    size_t stem = stem_size(wanted);
    size_t distance = text_distance(wanted, name);
    if (distance <= (stem >= 4 ? 2 : stem >= 2 ? 1 : 0))
        return distance;
    return stem == stem_size(name) && strncmp(wanted, name, stem) == 0 ? 3 : FAR;
}

/* `rest` is what follows the missing name in the path: nothing, or a slash and more. */
static void add_siblings(Search *search, const Buf *found, const char *name, const char *rest)
{
    const char *end = buf_text(found) + found->size;
    for (const char *at = buf_text(found); at < end; at += strlen(at) + 1) {
        const char *path = arena_slice(&search->arena, at, strlen(at) - ends_with(at, "/"));
        size_t distance = distance_of(&search->arena, name, path_name(path));
        if (distance < FAR && !same(name, path_name(path)))
            vec_push(&search->candidates,
                     (Candidate){*rest ? arena_printf(&search->arena, "%s%s", path, rest)
                                       : arena_copy(&search->arena, at),
                                 distance, !*rest});
    }
}

/* Looks in the deepest folder of the path that exists. */
static void look_beside(Search *search, const char *missing)
{
    size_t end = strlen(missing);
    for (int up = 0; up < MOST_MISSING_FOLDERS; up++) {
        while (end > 0 && missing[end - 1] == '/')
            end--;
        size_t start = end;
        while (start > 0 && missing[start - 1] != '/')
            start--;
        const char *folder = arena_slice(&search->arena, missing, start);
        const char *name = arena_slice(&search->arena, missing + start, end - start);
        AUTO_BUF Buf found = {0};
        if (list(folder, "*/", &found)) {
            if (!missing[end])
                list(folder, "*", &found);
            add_siblings(search, &found, name, missing + end);
            return;
        }
        end = start;
    }
}

/* The same name in any folder of the workdir. */
static void look_elsewhere(Search *search, const char *missing)
{
    const char *name = path_name(missing);
    AUTO_BUF Buf pattern = {0};
    AUTO_BUF Buf found = {0};
    buf_puts(&pattern, "**/");
    for (const char *at = name; *at; at++)
        buf_printf(&pattern, "%s%c", strchr("*?[]{}\\", *at) ? "\\" : "", *at);
    if (!*name || !list("", buf_text(&pattern), &found))
        return;
    const char *end = buf_text(&found) + found.size;
    for (const char *at = buf_text(&found); at < end; at += strlen(at) + 1) {
        bool shares_folders = ends_with(at, missing) || (ends_with(missing, at) && strchr(at, '/'));
        vec_push(&search->candidates,
                 (Candidate){arena_copy(&search->arena, at), shares_folders ? 0 : 2, true});
    }
}

static int nearest_first(const void *left, const void *right)
{
    const Candidate *a = left;
    const Candidate *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return strcmp(a->path, b->path);
}

static bool exists(const Candidate *candidate)
{
    Error ignored;
    AUTO_JSON json_t *info =
        candidate->is_sure ? json_true() : inside_stat(candidate->path, &ignored);
    return info != NULL;
}

static bool was_tried(const Search *search, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (same(search->candidates.items[i].path, search->candidates.items[index].path))
            return true;
    return false;
}

void near_paths_add(Buf *out, const char *missing)
{
    Search search = {0};
    look_beside(&search, missing);
    look_elsewhere(&search, missing);
    vec_sort(&search.candidates, nearest_first);
    size_t named = 0;
    for (size_t i = 0; i < MIN(search.candidates.count, MOST_TRIED) && named < MOST_NAMED; i++) {
        const Candidate *candidate = &search.candidates.items[i];
        if (out->size + strlen(candidate->path) > MOST_LISTED_TEXT || was_tried(&search, i) ||
            !exists(candidate))
            continue;
        buf_puts(out, named++ ? ", " : "");
        text_add_printable(out, candidate->path);
    }
    vec_free(&search.candidates);
    arena_free(&search.arena);
}
