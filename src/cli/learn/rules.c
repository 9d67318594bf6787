/* From one want for each path to a few rules, which show little more than was used. */
#include "cli/learn/needs.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"

enum {
    /* So many rules beneath a folder become one for the folder. */
    CROWD = 8
};

static int compare_wants(const void *first, const void *second)
{
    const Want *a = first;
    const Want *b = second;
    return path_compare(a->path, b->path) ?: (int)b->kind - (int)a->kind;
}

static bool covers(const Want *outer, const Want *inner)
{
    if (!path_within(inner->path, outer->path))
        return false;
    return same(outer->path, inner->path) ||
           (outer->kind >= MAX(inner->kind, WANT_READ) && !inner->is_exact) ||
           (outer->kind >= inner->kind && outer->is_exact);
}

/* A cache that was only written can as well be made anew in the private home. */
static bool reads_beneath(const Wants *wants, const Want *cache)
{
    for (const Want *next = cache;
         next < wants->items + wants->count && path_within(next->path, cache->path); next++)
        if (next->kind == WANT_READ)
            return true;
    return false;
}

static void drop_unread_caches(Wants *wants)
{
    vec_sort(wants, compare_wants);
    size_t kept = 0;
    vec_each (want, wants)
        if (want->kind != WANT_CACHE || reads_beneath(wants, want))
            wants->items[kept++] = *want;
    wants->count = kept;
}

/* The folders on the way to a rule are there anyway. */
static bool leads_to_next(const Wants *wants, const Want *want)
{
    const Want *next = want + 1;
    return want->kind == WANT_FOLDER && next < wants->items + wants->count &&
           path_within(next->path, want->path);
}

static void drop_covered(Wants *wants)
{
    vec_sort(wants, compare_wants);
    AUTO_VEC Wants above = {0};
    size_t kept = 0;
    vec_each (want, wants) {
        while (above.count > 0 && !path_within(want->path, above.items[above.count - 1].path))
            above.count--;
        bool is_covered = false;
        vec_each (outer, &above)
            is_covered |= covers(outer, want);
        if (is_covered || leads_to_next(wants, want))
            continue;
        vec_push(&above, *want);
        wants->items[kept++] = *want;
    }
    wants->count = kept;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static bool has_only(const char *folder, size_t count)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, folder);
    size_t found = 0;
    while (listing && found <= count && next_entry(listing))
        found++;
    return found == count;
}

/* A folder above the workdir holds the user's other projects. */
static bool may_stand_for_all(const Survey *survey, const char *folder)
{
    const char *workdir = survey->plan->workdir;
    return !sensitive_is_too_broad(survey->sensitive, folder) &&
           !sensitive_is_credential(survey->sensitive, folder) &&
           !(workdir && path_within(workdir, folder));
}

/* Takes the wants beneath a folder, which are neighbours. */
static void fold_into(const Survey *survey, const char *folder, Want *first, Want *end,
                      WantKind kind)
{
    size_t count = 0;
    size_t children = 0;
    for (const Want *want = first; want < end; want++) {
        bool counts = want->kind == kind && !want->is_exact;
        count += counts;
        children += counts && !strchr(path_below(want->path, folder), '/');
    }
    if (count < 2 || !may_stand_for_all(survey, folder) ||
        (count < CROWD && !has_only(folder, children)))
        return;
    for (Want *want = first; want < end; want++)
        if (want->kind == kind && !want->is_exact)
            want->path = folder;
}

static void fold_at_depth(Survey *survey, size_t depth)
{
    Want *last = survey->wants.items + survey->wants.count;
    for (Want *first = survey->wants.items, *end; first < last; first = end) {
        end = first + 1;
        const char *folder = first->path;
        if (depth_of(folder) <= depth)
            continue;
        while (depth_of(folder) > depth)
            folder = path_parent(survey->arena, folder);
        while (end < last && path_within(end->path, folder))
            end++;
        fold_into(survey, folder, first, end, WANT_READ);
        fold_into(survey, folder, first, end, WANT_WRITE);
    }
}

void wants_fold(Survey *survey)
{
    drop_unread_caches(&survey->wants);
    size_t deepest = 0;
    vec_each (want, &survey->wants)
        deepest = MAX(deepest, depth_of(want->path));
    for (size_t depth = deepest; depth > 0; depth--) {
        drop_covered(&survey->wants);
        fold_at_depth(survey, depth);
    }
    drop_covered(&survey->wants);
}
