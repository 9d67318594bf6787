/*
 * Noting what the sandbox started from.
 *
 * An overlay caches its lookups, so the sandbox may see a file that the host has deleted since the
 * mount, or miss one that the host has moved in. A file of the host's is therefore the baseline
 * only if neither it nor any folder on the way to it has come there since.
 */
#include <fcntl.h>

#include "base/path.h"
#include "changes/seen.h"

enum {
    /* Deleting is cheap, so noting it should be too. Larger files go by inode, size and times. */
    MAX_HASHED_DELETION = 256 * KIB
};

typedef struct {
    Seen *seen;
    const Layers *layers;
    int host;
    Arena paths;
    Sightings found;
    Error *err;
} Update;

/* How the host's folder relates to what the sandbox started from at its path. */
typedef enum {
    ORIGIN_SAME,
    ORIGIN_DOUBTFUL,
    ORIGIN_EMPTY, /* whatever is not noted yet has come later */
} FolderOrigin;

typedef struct {
    const char *path;
    LayerSet parts;
    uint64_t inode; /* of the host's folder */
    FolderOrigin origin;
    Time since;
    bool hidden;  /* by something opaque at or above it */
    bool listing; /* it is newly hidden, so the host's names are noted too */
    int folder;   /* the host's, while its entries are noted */
} Visit;

typedef VEC(Visit) Visits;

static bool in_census(const Update *update, CensusFact fact, const char *path, uint64_t inode)
{
    return census_has(&update->seen->census, update->layers->holders[0], fact, path, inode);
}

static Time folder_changed(const Visit *visit)
{
    Facts facts;
    return facts_at(visit->folder, "", &facts) < 0 ? INT64_MAX : facts.changed;
}

/*
 * A rename moves the ctime of a folder and of its new parent, and so does a new name in each. Then
 * the census decides, unless the last change to the folder was one that left its mtime alone.
 */
static bool has_stayed(const Update *update, const Visit *visit, const char *path,
                       const Facts *host)
{
    if (update->seen->unmounted || host->changed <= visit->since ||
        folder_changed(visit) <= visit->since)
        return true;
    return host->changed == host->modified && visit->since == update->seen->since &&
           in_census(update, CENSUS_FOLDER, path, host->inode);
}

/*
 * For a name that the host lacks now. The kernel marks what it has copied up, but the mark survives
 * a rename in the sandbox, so it counts only where the census cannot tell.
 */
static bool may_have_existed(const Update *update, const Visit *visit, const char *path,
                             const Entry *entry)
{
    if (!entry->facts.mode || visit->since == 0)
        return entry->facts.mode;
    Time changed = visit->origin == ORIGIN_SAME ? folder_changed(visit) : INT64_MAX;
    if (changed <= visit->since || update->seen->unmounted)
        return false;
    return in_census(update, CENSUS_NAME, path, 0) ||
           ((changed >= entry->facts.changed ||
             !in_census(update, CENSUS_LISTED, visit->path, 0)) &&
            layer_was_copied_up(update->layers, entry->layer, path, entry->facts.mode));
}

static Sighting first_sighting(const Update *update, const Visit *visit, const char *path,
                               const Entry *entry, const Facts *host, bool is_same)
{
    if (visit->origin == ORIGIN_EMPTY)
        return (Sighting){path};
    if (!host->mode && may_have_existed(update, visit, path, entry))
        return (Sighting){path, in_census(update, CENSUS_NAME, path, 0) ? 0 : SEEN_DOUBT,
                          entry->facts.mode};
    if (host->mode && !is_same)
        return (Sighting){path, SEEN_DOUBT, host->mode, host->inode};

    Sighting sighting = sighting_of(path, host, visit->since);
    bool worth_hashing = entry->facts.mode || (!visit->hidden && host->size <= MAX_HASHED_DELETION);
    if (worth_hashing && host->changed <= visit->since)
        sighting_add_hash(&sighting, update->seen->in_git, visit->folder, entry->name, host);
    return sighting;
}

/* `then` is the folder's own sighting. */
static void find_origin(Visit *inner, const Sighting *then, bool is_same)
{
    if (inner->hidden && then->flags & SEEN_LISTED) {
        inner->origin = ORIGIN_EMPTY;
    } else if (inner->hidden && then->flags & SEEN_COVERS) {
        bool stayed = S_ISDIR(then->mode) && then->inode == inner->inode;
        inner->origin = stayed ? ORIGIN_SAME : ORIGIN_EMPTY;
        inner->since = then->since;
    } else if (!is_same) {
        inner->origin = S_ISDIR(then->mode) ? ORIGIN_DOUBTFUL : ORIGIN_EMPTY;
    }
    inner->listing = inner->hidden && inner->origin != ORIGIN_EMPTY;
}

/* What was noted beneath a folder still holds after either side has removed the folder. */
static void keep_beneath(Update *update, const char *path)
{
    const Sightings *all = &update->seen->sightings;
    const Sighting *known = *path ? seen_find(update->seen, path) : NULL;
    size_t at = known ? (size_t)(known - all->items) + 1 : *path ? all->count : 0;
    for (; at < all->count && relative_within(all->items[at].path, path); at++)
        vec_push(&update->found, all->items[at]);
}

static void note_entry(Update *update, const Visit *visit, const Entry *entry, const Facts *host,
                       Visits *next)
{
    const char *path = relative_join(&update->paths, visit->path, entry->name);
    bool is_folder = S_ISDIR(host->mode);
    bool is_same =
        visit->origin == ORIGIN_SAME && (!is_folder || has_stayed(update, visit, path, host));
    const Sighting *known = seen_find(update->seen, path);
    Sighting sighting = known ? *known : first_sighting(update, visit, path, entry, host, is_same);

    Visit inner = {path,        entry->parts, host->inode,
                   ORIGIN_SAME, visit->since, visit->hidden || entry->opaque};
    find_origin(&inner, &sighting, is_same);
    if (is_folder && (inner.parts || inner.listing))
        vec_push(next, inner);
    if (!visit->hidden && (inner.hidden || !is_folder || sighting.flags & SEEN_LISTED))
        keep_beneath(update, path);

    sighting.flags |= inner.hidden ? SEEN_LISTED : 0;
    update->seen->dirty |= !known || known->flags != sighting.flags;
    vec_push(&update->found, sighting);
}

/* Whoever wants the changes themselves will meet any trouble again, and report it. */
static int note_entries(Update *update, Visit *visit, Entries *entries, Arena *arena, Visits *next)
{
    AUTO_CLOSE int folder = open_beneath(update->host, visit->path, O_PATH | O_DIRECTORY);
    Facts facts;
    if (folder < 0 || facts_at(folder, "", &facts) < 0 ||
        (visit->listing && entries_add_hidden(entries, folder, arena) < 0))
        return -1;
    if (visit->origin == ORIGIN_SAME && visit->inode && visit->inode != facts.inode)
        visit->origin = ORIGIN_DOUBTFUL;
    visit->folder = folder;
    vec_each (entry, entries) {
        if (facts_at(folder, entry->name, &facts) < 0)
            return -1;
        note_entry(update, visit, entry, &facts, next);
    }
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the length of a path limits the depth */
static int visit_folder(Update *update, Visit *visit)
{
    if (update->seen->entering && visit->parts)
        update->seen->entering(update->seen->listener, visit->path);
    AUTO_ARENA Arena names = {0};
    AUTO_VEC Entries entries = {0};
    AUTO_VEC Visits next = {0};
    Error *err = update->err;
    bool listed =
        layers_list(update->layers, visit->path, visit->parts, &names, &entries, err) == 0;
    if (!listed && !same(err->code, "too_deep") && err->errnum != EACCES)
        return -1;
    if (!listed || ((entries.count || visit->listing) &&
                    note_entries(update, visit, &entries, &names, &next) < 0))
        keep_beneath(update, visit->path);
    if (entries.failed || names.failed || next.failed)
        return fail_memory(err);
    vec_each (inner, &next)
        if (visit_folder(update, inner) < 0)
            return -1;
    return 0;
}

/* Of two at one path, the one with more flags is the newer. */
static int compare_newest_first(const void *first, const void *second)
{
    const Sighting *a = first;
    const Sighting *b = second;
    return path_compare(a->path, b->path) ?: (a->flags < b->flags) - (a->flags > b->flags);
}

/*
 * A walk can miss an entry that a running sandbox is renaming, so it forgets only what could be
 * noted again just as well: temporary names from this mount.
 */
static void keep_while_mounted(Update *update)
{
    vec_each (known, &update->seen->sightings)
        if (known->mode || known->since != update->seen->since)
            vec_push(&update->found, *known);
}

static void update_free(Update *update)
{
    arena_free(&update->paths);
    vec_free(&update->found);
}

int seen_update(Seen *seen, const Layers *layers, int host, Error *err)
{
    CLEANUP(update_free) Update update = {seen, layers, host, .err = err};
    Visit top = {"", layers_all(layers), seen->top, seen->since ? ORIGIN_SAME : ORIGIN_DOUBTFUL,
                 seen->since};
    if (visit_folder(&update, &top) < 0)
        return -1;
    if (layers->hands_off)
        keep_while_mounted(&update);

    AUTO_SEEN Seen next = {0};
    vec_sort(&update.found, compare_newest_first);
    vec_each (one, &update.found) {
        if (one > update.found.items && same(one->path, one[-1].path))
            continue;
        one->path = arena_copy(&next.arena, one->path);
        vec_push(&next.sightings, *one);
    }
    if (update.paths.failed || update.found.failed || next.arena.failed || next.sightings.failed)
        return fail_memory(err);

    seen->dirty |= next.sightings.count != seen->sightings.count;
    Seen previous = {seen->arena, seen->sightings};
    seen->arena = next.arena;
    seen->sightings = next.sightings;
    next = previous;
    return 0;
}
