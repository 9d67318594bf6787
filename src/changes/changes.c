#include "changes/changes.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "changes/hold.h"
#include "changes/staged.h"

/* A folder that the scan has reached. */
typedef struct {
    const char *path;
    LayerSet parts; /* 0 unless the sandbox has a folder here */
    bool on_host;
    bool opaque;   /* what only the host has is deleted */
    bool moved_in; /* the host has put this folder, or one above it, here since */
    bool in_git;
    bool runs_code;
    bool held;
} Place;

/* One name in it, on both sides. */
typedef struct {
    Entry entry;
    Facts host;
    bool runs_code;
} Pair;

typedef VEC(Pair) Pairs;

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

/* Adds a whiteout for each of the host's names that the entries lack. */
static int add_hidden(int folder, Arena *arena, Entries *entries)
{
    AUTO_DIR DIR *listing = open_listing(folder, ".");
    if (!listing)
        return -1;
    size_t known = entries->count;
    errno = 0;
    for (const struct dirent *found; (found = next_entry(listing)); errno = 0) {
        Entry entry = {.name = found->d_name, .opaque = true};
        if (known && bsearch(&entry, entries->items, known, sizeof entry, compare_names))
            continue;
        entry.name = arena_copy(arena, entry.name);
        vec_push(entries, entry);
    }
    if (errno)
        return -1;
    vec_sort(entries, compare_names);
    return 0;
}

static int fail_reading_host(const Changes *changes, const char *path, Error *err)
{
    if (errno == EXDEV)
        return fail(err, "overlay", "something is now mounted on %s/%s", changes->stack.source,
                    path);
    return fail_errno(err, "read %s/%s", changes->stack.source, path);
}

static int pair_up(const Changes *changes, const Place *place, Arena *arena, Pairs *out, Error *err)
{
    AUTO_VEC Entries entries = {0};
    if (layers_list(&changes->layers, place->path, place->parts, arena, &entries, err) < 0)
        return -1;
    if (entries.count == 0 && !place->opaque)
        return 0;

    AUTO_CLOSE int folder = -1;
    if (place->on_host) {
        folder = open_beneath(changes->host, place->path, O_PATH | O_DIRECTORY);
        if (folder < 0 || (place->opaque && add_hidden(folder, arena, &entries) < 0))
            return fail_reading_host(changes, place->path, err);
    }
    vec_each (entry, &entries) {
        Pair pair = {*entry, .runs_code = git_runs_code_from(place->path, entry, &entries, folder)};
        if (folder >= 0 && facts_at(folder, entry->name, &pair.host) < 0)
            return fail_reading_host(changes, place->path, err);
        vec_push(out, pair);
    }
    return entries.failed || out->failed || arena->failed ? fail_memory(err) : 0;
}

int change_open_before(const Changes *changes, const Change *change)
{
    AUTO_CLOSE int folder = open_parent(changes->host, change->path);
    return folder < 0 ? -1 : content_open(folder, path_name(change->path), change->before.mode);
}

int change_open_after(const Changes *changes, const Change *change)
{
    return layer_open(&changes->layers, change->layer, change->path, change->after.mode);
}

static bool content_differs(const Changes *changes, const Change *change)
{
    if (change->before.size != change->after.size)
        return true;
    AUTO_CLOSE int before = change_open_before(changes, change);
    /* Apply gives a file that cannot be read the sandbox's time, to know it again by that. */
    if (before < 0)
        return errno != EACCES || change->before.modified != change->after.modified;
    AUTO_CLOSE int after = change_open_after(changes, change);
    return after < 0 || content_equal(before, after, change->after.mode) != 1;
}

Sighting change_sighting(const Changes *changes, const Change *change)
{
    if (change->unseen)
        return (Sighting){.path = change->path};
    return seen_sighting(&changes->seen, change->path, &change->before);
}

/* A folder is copied up for the sake of what is in it, with the mode that it had then. */
static bool folder_differs(const Changes *changes, Change *change)
{
    Sighting sighting = seen_sighting(&changes->seen, change->path, &change->before);
    mode_t wanted = permissions(change->after.mode);
    if (wanted == permissions(change->before.mode))
        return false;
    if (sighting.flags & SEEN_APPLYING)
        return true;
    if (!S_ISDIR(sighting.mode) || wanted == permissions(sighting.mode))
        return false;
    if (permissions(sighting.mode) != permissions(change->before.mode))
        change->conflict = CONFLICT_CHANGED;
    return true;
}

/* As weigh, for an index that has other bytes on each side. */
static bool staging_differs(const Changes *changes, Change *change, const Sighting *sighting)
{
    AUTO_CLOSE int before = change_open_before(changes, change);
    AUTO_CLOSE int after = change_open_after(changes, change);
    uint64_t hosts = staged_hash(before);
    uint64_t sandboxes = staged_hash(after);
    uint64_t at_first = sighting->flags & SEEN_STAGED ? sighting->size : 0;
    if (hosts && hosts == at_first)
        change->conflict = CONFLICT_NONE;
    return !sandboxes || (sandboxes != hosts && sandboxes != at_first);
}

/* Says whether it is a change at all, and if so fills in `conflict`. */
static bool weigh(const Changes *changes, Change *change)
{
    mode_t before = change->before.mode;
    mode_t after = change->after.mode;
    if (S_ISDIR(before) && S_ISDIR(after))
        return folder_differs(changes, change);
    if (same_type(before, after) && permissions(before) == permissions(after) &&
        (!after || !content_differs(changes, change)))
        return false;
    Sighting sighting = change_sighting(changes, change);
    change->conflict = sighting_judge(&sighting, &change->before);
    return !is_git_index(change->path, before) || !S_ISREG(after) ||
           staging_differs(changes, change, &sighting);
}

/* Lists the pair if it is a change, and gives the Place for what lies beneath it. */
static Place scan_pair(Changes *changes, const Place *place, const Pair *pair)
{
    const Entry *entry = &pair->entry;
    const char *path = relative_join(&changes->arena, place->path, entry->name);
    Change change = {path, pair->host, entry->facts, entry->layer, .chosen = true};
    change.unseen =
        place->moved_in && !S_ISDIR(pair->host.mode) && !seen_find(&changes->seen, path);
    mode_t mode = entry->facts.mode;
    if (mode && !S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode)) {
        vec_push(&changes->special, path);
        change.after = same_type(mode, pair->host.mode) ? pair->host : (Facts){0};
    }

    bool runs_code = place->runs_code || pair->runs_code ||
                     hold_list_has(&changes->stack.held, path, entry->facts.mode);
    change.in_git = place->in_git || is_git_name(entry->name);
    bool is_change =
        change.after.mode && change.after.mode != mode ? false : weigh(changes, &change);
    change.held = !changes->stack.only_held &&
                  (place->held || (is_change && runs_code && is_worth_holding(&change)));
    if (is_change)
        vec_push(&changes->list, change);
    else if (S_ISREG(mode) && !place->opaque)
        vec_push(&changes->touched, path);

    return (Place){
        .path = path,
        .parts = entry->parts,
        .on_host = S_ISDIR(pair->host.mode),
        .opaque = place->opaque || entry->opaque,
        .moved_in = place->moved_in || seen_was_moved_in(&changes->seen, path, &pair->host),
        .in_git = change.in_git,
        .runs_code = runs_code,
        .held = change.held,
    };
}

/* NOLINTNEXTLINE(misc-no-recursion): the length of a path limits the depth */
static int scan_folder(Changes *changes, const Place *place, Error *err)
{
    AUTO_ARENA Arena names = {0};
    AUTO_VEC Pairs pairs = {0};
    if (pair_up(changes, place, &names, &pairs, err) < 0)
        return -1;
    vec_each (pair, &pairs) {
        Place inner = scan_pair(changes, place, pair);
        if (changes->arena.failed || changes->list.failed)
            return fail_memory(err);
        if ((inner.parts || inner.on_host) && scan_folder(changes, &inner, err) < 0)
            return -1;
    }
    return 0;
}

int changes_open(Changes *changes, int store, Error *err)
{
    Stack *stack = &changes->stack;
    if (stack_open(stack, store, false, err) < 0)
        return -1;
    if (stack->count == 0 || !stack->source)
        return 0;
    changes->host = open_top(stack->source);
    if (changes->host < 0) {
        fail_errno(err, "open the workdir %s", stack->source);
        return with_fix(err, "put the folder back in its place; the changes are still kept");
    }
    if (stack_layers(stack, stack->count, &changes->layers, err) < 0)
        return -1;
    return seen_load(&changes->seen, changes->layers.holders[0], err);
}

int changes_scan(Changes *changes, int store, Error *err)
{
    if (changes_open(changes, store, err) < 0)
        return -1;
    if (changes->host < 0)
        return 0;
    if (seen_update(&changes->seen, &changes->layers, changes->host, err) < 0)
        return -1;
    Place top = {.path = "", .parts = layers_all(&changes->layers), .on_host = true};
    return scan_folder(changes, &top, err);
}

void changes_free(Changes *changes)
{
    arena_free(&changes->arena);
    stack_close(&changes->stack);
    layers_close(&changes->layers);
    seen_free(&changes->seen);
    close_fd(&changes->host);
    vec_free(&changes->list);
    vec_free(&changes->special);
    vec_free(&changes->touched);
    *changes = (Changes)CHANGES_INIT;
}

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

static int choose_beneath(Changes *changes, const char *given, bool strict, Error *err)
{
    Arena *arena = &changes->arena;
    const char *source = changes->stack.source;
    const char *whole = path_clean(arena, path_join(arena, source, given));
    if (!*given || !path_within(whole, source))
        return fail(err, "usage", "\"%s\" is not a path in the workdir %s", given, source);

    const char *path = path_below(whole, source);
    size_t first = place_of(changes, path);
    size_t end = first;
    while (end < changes->list.count && relative_within(changes->list.items[end].path, path))
        changes->list.items[end++].chosen = true;
    if (end > first || !strict)
        return 0;

    AUTO_CLOSE int on_host = open_beneath(changes->host, path, O_PATH | O_NOFOLLOW);
    if (on_host >= 0)
        return 0;
    fail(err, "no_change", "neither the workdir nor the changes have %s", path);
    return with_fix(err, "`hutch diff NAME --stat` lists the paths");
}

int changes_choose(Changes *changes, const Strings *paths, bool strict, Error *err)
{
    if (paths->count == 0 || changes->host < 0)
        return 0;
    vec_each (change, &changes->list)
        change->chosen = false;
    vec_each (path, paths)
        if (choose_beneath(changes, *path, strict, err) < 0)
            return -1;
    return changes->arena.failed ? fail_memory(err) : 0;
}

size_t changes_count_chosen(const Changes *changes)
{
    size_t count = 0;
    vec_each (change, &changes->list)
        count += change->chosen;
    return count;
}

const char *conflict_name(Conflict conflict)
{
    static const char *const names[] = {
        [CONFLICT_CHANGED] = "changed",
        [CONFLICT_CREATED] = "created",
        [CONFLICT_DELETED] = "deleted",
    };
    return names[conflict];
}
