/*
 * Recording the originals of the paths that have appeared in the layers.
 *
 * overlayfs caches its lookups, so the sandbox may still see a file that the host has deleted since
 * the mount, or miss one that the host has moved in. So the host's file is taken for the original
 * only if neither it nor any folder above it was moved there after the mount.
 */
#include <fcntl.h>

#include "base/path.h"
#include "changes/baseline.h"

enum {
    /* A deleted file is hashed only up to this size. Larger ones are known by inode and times. */
    MAX_HASHED_DELETION = 256 * KIB
};

typedef struct {
    Baseline *baseline;
    const Layers *layers;
    int host;
    Arena paths;
    Originals found;
    Error *err;
} Update;

/* Whether the host's folder is still the one that the sandbox started from. */
typedef enum {
    FOLDER_SAME,
    FOLDER_DOUBTFUL,
    FOLDER_NEW, /* so what is not recorded yet was made after the mount */
} FolderState;

typedef struct {
    const char *path;
    LayerSet parts;
    uint64_t inode; /* of the host's folder */
    FolderState state;
    Time since;
    bool hidden;  /* by something opaque at or above it */
    bool listing; /* it is newly hidden, so the host's names are noted too */
    int fd;       /* the host's, while its entries are noted */
} Folder;

typedef VEC(Folder) Folders;

static bool in_census(const Update *update, CensusFact fact, const char *path, uint64_t inode)
{
    return census_has(&update->baseline->census, update->layers->holders[0], fact, path, inode);
}

static Time folder_changed(const Folder *folder)
{
    Facts facts;
    return facts_at(folder->fd, "", &facts) < 0 ? INT64_MAX : facts.changed;
}

/*
 * A rename updates the ctime of the folder and of its new parent, so an old ctime on either proves
 * that it has not moved. A new entry updates ctime too, together with mtime. So if both times are
 * equal, the census decides.
 */
static bool was_not_moved(const Update *update, const Folder *folder, const char *path,
                          const Facts *host)
{
    if (update->baseline->unmounted || host->changed <= folder->since ||
        folder_changed(folder) <= folder->since)
        return true;
    return host->changed == host->modified && folder->since == update->baseline->since &&
           in_census(update, CENSUS_FOLDER, path, host->inode);
}

/*
 * For a name that the host lacks now. overlayfs sets an xattr on what it has copied up. That
 * survives a rename inside the sandbox, so it is consulted only if the census has no answer.
 */
static bool may_have_existed(const Update *update, const Folder *folder, const char *path,
                             const Entry *entry)
{
    if (!entry->facts.mode || folder->since == 0)
        return entry->facts.mode;
    Time changed = folder->state == FOLDER_SAME ? folder_changed(folder) : INT64_MAX;
    if (changed <= folder->since || update->baseline->unmounted)
        return false;
    return in_census(update, CENSUS_NAME, path, 0) ||
           ((changed >= entry->facts.changed ||
             !in_census(update, CENSUS_LISTED, folder->path, 0)) &&
            layer_was_copied_up(update->layers, entry->layer, path, entry->facts.mode));
}

static Original first_original(const Update *update, const Folder *folder, const char *path,
                               const Entry *entry, const Facts *host, bool is_same)
{
    if (folder->state == FOLDER_NEW)
        return (Original){path};
    if (!host->mode && may_have_existed(update, folder, path, entry))
        return (Original){path, in_census(update, CENSUS_NAME, path, 0) ? 0 : ORIGINAL_DOUBT,
                          entry->facts.mode};
    if (host->mode && !is_same)
        return (Original){path, ORIGINAL_DOUBT, host->mode, host->inode};

    Original original = original_of(path, host, folder->since);
    bool worth_hashing =
        entry->facts.mode || (!folder->hidden && host->size <= MAX_HASHED_DELETION);
    if (worth_hashing && host->changed <= folder->since)
        original_add_hash(&original, update->baseline->in_git, folder->fd, entry->name, host);
    return original;
}

/* `then` is the baseline's record of the folder itself. */
static void find_state(Folder *inner, const Original *then, bool is_same)
{
    if (inner->hidden && then->flags & ORIGINAL_LISTED) {
        inner->state = FOLDER_NEW;
    } else if (inner->hidden && then->flags & ORIGINAL_COVERS) {
        bool stayed = S_ISDIR(then->mode) && then->inode == inner->inode;
        inner->state = stayed ? FOLDER_SAME : FOLDER_NEW;
        inner->since = then->since;
    } else if (!is_same) {
        inner->state = S_ISDIR(then->mode) ? FOLDER_DOUBTFUL : FOLDER_NEW;
    }
    inner->listing = inner->hidden && inner->state != FOLDER_NEW;
}

/* Keeps the records beneath a folder, which stay valid after either side has removed it. */
static void keep_beneath(Update *update, const char *path)
{
    const Originals *all = &update->baseline->originals;
    const Original *known = *path ? baseline_find(update->baseline, path) : NULL;
    size_t at = known ? (size_t)(known - all->items) + 1 : *path ? all->count : 0;
    for (; at < all->count && relative_within(all->items[at].path, path); at++)
        vec_push(&update->found, all->items[at]);
}

static void note_entry(Update *update, const Folder *folder, const Entry *entry, const Facts *host,
                       Folders *next)
{
    const char *path = relative_join(&update->paths, folder->path, entry->name);
    bool is_folder = S_ISDIR(host->mode);
    bool is_same =
        folder->state == FOLDER_SAME && (!is_folder || was_not_moved(update, folder, path, host));
    const Original *known = baseline_find(update->baseline, path);
    Original original = known ? *known : first_original(update, folder, path, entry, host, is_same);

    Folder inner = {path,        entry->parts,  host->inode,
                    FOLDER_SAME, folder->since, folder->hidden || entry->opaque};
    find_state(&inner, &original, is_same);
    if (is_folder && (inner.parts || inner.listing))
        vec_push(next, inner);
    if (!folder->hidden && (inner.hidden || !is_folder || original.flags & ORIGINAL_LISTED))
        keep_beneath(update, path);

    original.flags |= inner.hidden ? ORIGINAL_LISTED : 0;
    update->baseline->dirty |= !known || known->flags != original.flags;
    vec_push(&update->found, original);
}

/* Failures are not reported here: changes_scan will meet them again, and report them. */
static int note_entries(Update *update, Folder *folder, Entries *entries, Arena *arena,
                        Folders *next)
{
    AUTO_CLOSE int fd = open_beneath(update->host, folder->path, O_PATH | O_DIRECTORY);
    Facts facts;
    if (fd < 0 || facts_at(fd, "", &facts) < 0 ||
        (folder->listing && entries_add_hidden(entries, fd, arena) < 0))
        return -1;
    if (folder->state == FOLDER_SAME && folder->inode && folder->inode != facts.inode)
        folder->state = FOLDER_DOUBTFUL;
    folder->fd = fd;
    vec_each (entry, entries) {
        if (facts_at(fd, entry->name, &facts) < 0)
            return -1;
        note_entry(update, folder, entry, &facts, next);
    }
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the length of a path limits the depth */
static int scan_folder(Update *update, Folder *folder)
{
    if (update->baseline->entering && folder->parts)
        update->baseline->entering(update->baseline->listener, folder->path);
    AUTO_ARENA Arena names = {0};
    AUTO_VEC Entries entries = {0};
    AUTO_VEC Folders next = {0};
    Error *err = update->err;
    bool listed =
        layers_list(update->layers, folder->path, folder->parts, &names, &entries, err) == 0;
    if (!listed && !same(err->code, "too_deep") && err->errnum != EACCES)
        return -1;
    if (!listed || ((entries.count || folder->listing) &&
                    note_entries(update, folder, &entries, &names, &next) < 0))
        keep_beneath(update, folder->path);
    if (entries.failed || names.failed || next.failed)
        return fail_memory(err);
    vec_each (inner, &next)
        if (scan_folder(update, inner) < 0)
            return -1;
    return 0;
}

/* Flags are only ever added, so of two records for a path the one with more is the newer. */
static int compare_newest_first(const void *first, const void *second)
{
    const Original *a = first;
    const Original *b = second;
    return path_compare(a->path, b->path) ?: (a->flags < b->flags) - (a->flags > b->flags);
}

/*
 * A walk can miss an entry that a running sandbox is renaming. So during a mount, records are
 * dropped only for files that are new in this mount, which could be recorded again.
 */
static void keep_while_mounted(Update *update)
{
    vec_each (known, &update->baseline->originals)
        if (known->mode || known->since != update->baseline->since)
            vec_push(&update->found, *known);
}

static void update_free(Update *update)
{
    arena_free(&update->paths);
    vec_free(&update->found);
}

int baseline_update(Baseline *baseline, const Layers *layers, int host, Error *err)
{
    CLEANUP(update_free) Update update = {baseline, layers, host, .err = err};
    Folder top = {"", layers_all(layers), baseline->top,
                  baseline->since ? FOLDER_SAME : FOLDER_DOUBTFUL, baseline->since};
    if (scan_folder(&update, &top) < 0)
        return -1;
    if (layers->never_chmod)
        keep_while_mounted(&update);

    AUTO_BASELINE Baseline next = {0};
    vec_sort(&update.found, compare_newest_first);
    vec_each (one, &update.found) {
        if (one > update.found.items && same(one->path, one[-1].path))
            continue;
        one->path = arena_copy(&next.arena, one->path);
        vec_push(&next.originals, *one);
    }
    if (update.paths.failed || update.found.failed || next.arena.failed || next.originals.failed)
        return fail_memory(err);

    baseline->dirty |= next.originals.count != baseline->originals.count;
    Baseline previous = {baseline->arena, baseline->originals};
    baseline->arena = next.arena;
    baseline->originals = next.originals;
    next = previous;
    return 0;
}
