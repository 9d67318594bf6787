#include "changes/seen.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/path.h"
#include "changes/staged.h"

/* One record for each path, ended by a NUL: six numbers, then the path. */
#define TABLE "seen"
#define LAST_RECORD "end"
/*
 * A symbolic link, so that one call makes it whole. Its text is `since`, `top`, and 1 if the layer
 * had a table when it was mounted.
 */
#define MOUNTED "mounted"

void seen_free(Seen *seen)
{
    arena_free(&seen->arena);
    vec_free(&seen->sightings);
    census_free(&seen->census);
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

/* Returns whether the table is whole. */
static bool parse_table(Seen *seen, const Buf *table)
{
    for (size_t at = 0; at < table->size;) {
        const char *record = table->data + at;
        at += strlen(record) + 1;
        if (at > table->size || !parse_sighting(seen, record))
            return at == table->size && same(record, LAST_RECORD);
    }
    return false;
}

int seen_load(Seen *seen, int holder, Error *err)
{
    /* First, because it goes away only after the table has been completed. */
    char mark[64] = "";
    char *rest;
    best_effort(readlinkat(holder, MOUNTED, mark, sizeof mark - 1));
    seen->since = strtoll(mark, &rest, 10);
    seen->top = strtoull(rest, &rest, 10);

    AUTO_BUF Buf table = {0};
    bool exists = read_file_at(holder, TABLE, &table, GIB) == 0;
    if (!exists && errno != ENOENT)
        return fail_errno(err, "read what the host had");
    /* A lost path may be from an earlier mount, so this mount's time says nothing about it. */
    if (!parse_table(seen, &table)) {
        seen->since = same(rest, " 1") ? 0 : seen->since;
        seen->dirty = exists;
    }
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
    buf_add(&table, LAST_RECORD, sizeof LAST_RECORD);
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

int seen_begin(int holder, Time since, const Facts *top, Error *err)
{
    char mark[64];
    snprintf(mark, sizeof mark, "%" PRId64 " %" PRIu64 " %d", since, top->inode,
             faccessat(holder, TABLE, F_OK, 0) == 0);
    return symlinkat(mark, holder, MOUNTED) < 0 ? fail_errno(err, "mark the layer as in use") : 0;
}

int seen_end(int holder, Error *err)
{
    census_remove(holder);
    if (unlinkat(holder, MOUNTED, 0) < 0)
        return fail_errno(err, "mark the layer as no longer in use");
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

Sighting seen_sighting(const Seen *seen, const char *path)
{
    const Sighting *found = seen_find(seen, path);
    return found ? *found : (Sighting){.path = path};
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

Sighting sighting_of(const char *path, const Facts *facts, Time since)
{
    unsigned flags = facts->linked && facts->changed <= since ? SEEN_LINKED : 0;
    return (Sighting){path, flags, facts->mode, facts->inode, facts->size, facts->modified, since};
}

static bool can_be_hashed(const Facts *facts)
{
    return (S_ISREG(facts->mode) || S_ISLNK(facts->mode)) && facts->size <= CONTENT_MAX_HASHED;
}

void sighting_add_hash(Sighting *sighting, bool in_git, int folder, const char *name,
                       const Facts *facts)
{
    bool is_index = is_git_index(sighting->path, facts->mode, in_git);
    AUTO_CLOSE int fd =
        is_index || can_be_hashed(facts) ? content_open(folder, name, facts->mode) : -1;
    uint64_t hash = fd < 0 ? 0 : is_index ? staged_hash(fd) : content_hash(fd, facts->mode);
    Facts now;
    if (!hash || facts_at(fd, "", &now) < 0 || now.inode != facts->inode ||
        now.changed != facts->changed)
        return;
    sighting->flags |= is_index ? SEEN_STAGED : SEEN_HASHED;
    sighting->size = hash;
}

/*
 * An editor or a checkout may write the same content to a new file. An older file with that content
 * is another one, which the host has moved here.
 */
static bool has_same_content(const Sighting *then, int host, const Facts *now)
{
    if (!can_be_hashed(now) || (now->inode != then->inode && now->modified <= then->since))
        return false;
    AUTO_CLOSE int folder = open_parent(host, then->path);
    AUTO_CLOSE int fd = folder < 0 ? -1 : content_open(folder, path_name(then->path), now->mode);
    return fd >= 0 && content_hash(fd, now->mode) == then->size;
}

static bool is_untouched(const Sighting *then, const Facts *now)
{
    return now->inode == then->inode && now->modified == then->modified &&
           (then->flags & SEEN_STAGED || now->size == then->size) &&
           (then->flags & SEEN_LINKED || now->changed <= then->since);
}

Conflict sighting_judge(const Sighting *sighting, int host, const Facts *now)
{
    if (sighting->flags & SEEN_APPLYING && (!now->mode || S_ISDIR(now->mode)))
        return CONFLICT_NONE;
    if (!now->mode)
        return sighting->mode ? CONFLICT_DELETED : CONFLICT_NONE;
    if (!sighting->mode)
        return CONFLICT_CREATED;
    if (S_ISDIR(now->mode) && S_ISDIR(sighting->mode))
        return CONFLICT_NONE;
    if (now->mode != sighting->mode || sighting->flags & SEEN_DOUBT)
        return CONFLICT_CHANGED;
    bool is_same = sighting->flags & SEEN_HASHED ? has_same_content(sighting, host, now)
                                                 : is_untouched(sighting, now);
    return is_same ? CONFLICT_NONE : CONFLICT_CHANGED;
}
