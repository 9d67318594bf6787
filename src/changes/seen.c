#include "changes/seen.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/path.h"
#include "changes/staged.h"

/* One record for each path, ended by a NUL: six numbers, then the path. */
#define TABLE "seen"
/* A symbolic link whose text is `since`, so that one call makes it whole. */
#define MOUNTED "mounted"

void seen_free(Seen *seen)
{
    arena_free(&seen->arena);
    vec_free(&seen->sightings);
}

static int compare_sightings(const void *a, const void *b)
{
    return path_compare(((const Sighting *)a)->path, ((const Sighting *)b)->path);
}

static bool parse_sighting(Seen *seen, const char *record)
{
    uint64_t numbers[6];
    for (size_t i = 0; i < COUNT(numbers); i++) {
        char *end;
        numbers[i] = strtoull(record, &end, 10);
        if (end == record || *end != ' ')
            return false;
        record = end + 1;
    }
    return vec_push(&seen->sightings, (Sighting){
                                          .path = arena_copy(&seen->arena, record),
                                          .flags = (unsigned)numbers[0],
                                          .mode = (mode_t)numbers[1],
                                          .inode = numbers[2],
                                          .size = numbers[3],
                                          .modified = (Time)numbers[4],
                                          .since = (Time)numbers[5],
                                      });
}

int seen_load(Seen *seen, int holder, Error *err)
{
    /* First, because it goes away only after the table has been completed. */
    char since[32] = "";
    if (readlinkat(holder, MOUNTED, since, sizeof since - 1) > 0)
        seen->since = strtoll(since, NULL, 10);

    AUTO_BUF Buf table = {0};
    if (read_file_at(holder, TABLE, &table, GIB) < 0 && errno != ENOENT)
        return fail_errno(err, "read what the host had");
    /* What a crash has damaged is left out, which makes those paths count as conflicts. */
    for (size_t at = 0; at < table.size && parse_sighting(seen, table.data + at);)
        at += strlen(table.data + at) + 1;
    return seen->sightings.failed || seen->arena.failed ? fail_memory(err) : 0;
}

int seen_save(Seen *seen, int holder, bool durable, Error *err)
{
    AUTO_BUF Buf table = {0};
    vec_each (one, &seen->sightings) {
        buf_printf(&table, "%u %u %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", one->flags,
                   (unsigned)one->mode, one->inode, one->size, (uint64_t)one->modified,
                   (uint64_t)one->since, one->path);
        buf_putc(&table, '\0');
    }
    if (replace_file(holder, TABLE, &table, durable) < 0)
        return fail_errno(err, "store what the host had");
    seen->dirty = false;
    return 0;
}

int seen_hand_on(int from, int to, Error *err)
{
    if (linkat(from, TABLE, to, TABLE, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "store what the host had");
    return 0;
}

int seen_set_since(int holder, Time since, Error *err)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, since);
    if ((since ? symlinkat(text, holder, MOUNTED) : unlinkat(holder, MOUNTED, 0)) < 0)
        return fail_errno(err, "mark the layer as %s", since ? "in use" : "no longer in use");
    return 0;
}

bool seen_is_complete(int holder)
{
    Facts mark;
    return facts_at(holder, MOUNTED, &mark) == 0 && !mark.mode;
}

const Sighting *seen_find(const Seen *seen, const char *path)
{
    const Sightings *all = &seen->sightings;
    Sighting key = {.path = path};
    return all->count ? bsearch(&key, all->items, all->count, sizeof key, compare_sightings) : NULL;
}

static Sighting sighting_of(const char *path, const Facts *host, Time since)
{
    unsigned flags = host->linked && host->changed <= since ? SEEN_LINKED : 0;
    return (Sighting){path, flags, host->mode, host->inode, host->size, host->modified, since};
}

Sighting seen_sighting(const Seen *seen, const char *path, const Facts *now)
{
    const Sighting *found = seen_find(seen, path);
    if (found)
        return *found;
    AUTO_ARENA Arena arena = {0};
    for (const char *above = path; *(above = relative_parent(&arena, above));)
        if ((found = seen_find(seen, above)) && found->flags & SEEN_COVERS)
            return sighting_of(path, now, found->since);
    return sighting_of(path, now, seen->since);
}

bool seen_was_moved_in(const Seen *seen, const char *path, const Facts *now)
{
    if (!S_ISDIR(now->mode))
        return false;
    Sighting then = seen_sighting(seen, path, now);
    if (now->changed <= then.since)
        return false;
    /* A rename moves a folder's ctime alone; a new or removed name in it moves both times. */
    if (!seen_find(seen, path))
        return now->changed != now->modified;
    return !S_ISDIR(then.mode) || (then.inode && then.inode != now->inode);
}

int seen_put(Seen *seen, const Sightings *sightings, Error *err)
{
    AUTO_VEC Sightings added = {0};
    vec_each (one, sightings) {
        Sighting *known = (Sighting *)seen_find(seen, one->path);
        if (known)
            *known = *one;
        else
            vec_push(&added, *one);
    }
    vec_each (one, &added)
        vec_push(&seen->sightings, *one);
    vec_sort(&seen->sightings, compare_sightings);
    return sightings->failed || added.failed || seen->sightings.failed ? fail_memory(err) : 0;
}

Conflict sighting_judge(const Sighting *sighting, const Facts *now)
{
    if (sighting->flags & SEEN_APPLYING && (!now->mode || S_ISDIR(now->mode)))
        return CONFLICT_NONE;
    if (!now->mode)
        return sighting->mode ? CONFLICT_DELETED : CONFLICT_NONE;
    if (!sighting->mode)
        return CONFLICT_CREATED;
    if (S_ISDIR(now->mode) && S_ISDIR(sighting->mode))
        return CONFLICT_NONE;
    bool alike = now->mode == sighting->mode && now->inode == sighting->inode &&
                 (sighting->flags & SEEN_STAGED || now->size == sighting->size) &&
                 now->modified == sighting->modified;
    bool untouched = sighting->flags & SEEN_LINKED || now->changed <= sighting->since;
    return alike && untouched ? CONFLICT_NONE : CONFLICT_CHANGED;
}

/* Updating. */

typedef struct {
    Seen *seen;
    const Layers *layers;
    int host;
    Sightings found;
    Error *err;
} Update;

typedef struct {
    const char *path;
    LayerSet parts;
    const Sighting *cover; /* the nearest above that has SEEN_COVERS, or NULL */
} Visit;

/*
 * The host lacks the name now, but may have had it a moment ago. The kernel marks what it has
 * copied up; the mark survives a rename, so the host's folder must have changed since as well.
 */
static bool was_just_deleted(const Update *update, const char *path, const Entry *entry, int folder)
{
    Facts about;
    return entry->layer == 0 && facts_at(folder, "", &about) == 0 &&
           about.changed > update->seen->since && about.changed >= entry->facts.changed &&
           layer_was_copied_up(update->layers, 0, path, entry->facts.mode);
}

static void note_staged(Sighting *sighting, uint64_t hash)
{
    sighting->flags |= hash ? SEEN_STAGED : 0;
    sighting->size = hash ?: sighting->size;
}

static Sighting look_at(const Update *update, const Visit *visit, const char *path,
                        const Entry *entry, int folder, const Facts *host)
{
    Seen *seen = update->seen;
    Time since = visit->cover ? visit->cover->since : seen->since;
    const Sighting *known = seen_find(seen, path);
    Sighting sighting = known ? *known : sighting_of(path, host, since);
    if (!known && !host->mode && !visit->cover && was_just_deleted(update, path, entry, folder))
        sighting.mode = entry->facts.mode;
    if (!known && is_git_index(path, host->mode) && host->changed <= since)
        note_staged(&sighting, staged_hash_at(folder, entry->name, host));

    bool covers = entry->opaque || !S_ISDIR(host->mode) || visit->cover;
    bool newly_covers = covers && !(sighting.flags & SEEN_COVERS);
    if (newly_covers && S_ISDIR(sighting.mode))
        sighting.since = since;
    sighting.flags |= covers ? SEEN_COVERS : 0;
    seen->dirty |= !known || newly_covers;
    return sighting;
}

/* What was noted beneath a folder still holds after the sandbox has removed the folder. */
static void keep_beneath(Update *update, const char *path)
{
    const Sightings *all = &update->seen->sightings;
    const Sighting *known = seen_find(update->seen, path);
    while (known && ++known < all->items + all->count && relative_within(known->path, path))
        vec_push(&update->found, *known);
}

static int note_entries(Update *update, const Visit *visit, Entries *entries, Sightings *out,
                        Arena *arena)
{
    /* Whoever wants the changes themselves will meet any trouble again, and report it. */
    AUTO_CLOSE int folder = open_beneath(update->host, visit->path, O_PATH | O_DIRECTORY);
    vec_each (entry, entries) {
        Facts host;
        if (folder < 0 || facts_at(folder, entry->name, &host) < 0)
            return -1;
        const char *path = relative_join(arena, visit->path, entry->name);
        if (!vec_push(out, look_at(update, visit, path, entry, folder, &host)))
            return -1;
        if (!S_ISDIR(host.mode))
            entry->parts = 0;
    }
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): layers_list limits the depth */
static int visit_folder(Update *update, const Visit *visit, Arena *paths)
{
    if (update->seen->entering)
        update->seen->entering(update->seen->listener, visit->path);
    AUTO_ARENA Arena names = {0};
    AUTO_VEC Entries entries = {0};
    AUTO_VEC Sightings sightings = {0};
    if (layers_list(update->layers, visit->path, visit->parts, &names, &entries, update->err) < 0)
        return same(update->err->code, "too_deep") ? 0 : -1;
    if (entries.count && note_entries(update, visit, &entries, &sightings, paths) < 0)
        keep_beneath(update, visit->path);

    for (size_t i = 0; i < sightings.count; i++) {
        const Sighting *sighting = &sightings.items[i];
        bool covers = sighting->flags & SEEN_COVERS;
        vec_push(&update->found, *sighting);
        if (covers && !visit->cover)
            keep_beneath(update, sighting->path);
        Visit inner = {sighting->path, entries.items[i].parts, covers ? sighting : NULL};
        if (inner.parts && visit_folder(update, &inner, paths) < 0)
            return -1;
    }
    return sightings.failed ? fail_memory(update->err) : 0;
}

/* Of two at one path, the one with more flags is the newer. */
static int compare_newest_first(const void *a, const void *b)
{
    int order = compare_sightings(a, b);
    return order ? order : (int)((const Sighting *)b)->flags - (int)((const Sighting *)a)->flags;
}

int seen_update(Seen *seen, const Layers *layers, int host, Error *err)
{
    AUTO_ARENA Arena paths = {0};
    Update update = {seen, layers, host, {0}, err};
    int result = visit_folder(&update, &(Visit){"", layers_all(layers), NULL}, &paths);
    AUTO_VEC Sightings found = update.found;
    if (result < 0)
        return -1;

    AUTO_SEEN Seen next = {0};
    vec_sort(&found, compare_newest_first);
    vec_each (one, &found) {
        if (one > found.items && same(one->path, one[-1].path))
            continue;
        one->path = arena_copy(&next.arena, one->path);
        vec_push(&next.sightings, *one);
    }
    if (paths.failed || found.failed || next.arena.failed || next.sightings.failed)
        return fail_memory(err);

    seen->dirty |= next.sightings.count != seen->sightings.count;
    Seen previous = *seen;
    seen->arena = next.arena;
    seen->sightings = next.sightings;
    next = previous;
    return 0;
}
