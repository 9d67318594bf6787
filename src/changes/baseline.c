#include "changes/baseline.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/git/index.h"

/* The stored table: for each path six numbers, the path and a NUL. Then LAST_RECORD. */
#define TABLE "seen"
#define LAST_RECORD "end"
/*
 * A symbolic link, so that one call makes it whole. Its text is `since`, `top`, and 1 if the layer
 * had a table when it was mounted.
 */
#define MOUNTED "mounted"

enum {
    LARGEST_INDEX = 256 * MIB
};

void baseline_free(Baseline *baseline)
{
    arena_free(&baseline->arena);
    vec_free(&baseline->originals);
    census_free(&baseline->census);
}

static int compare_originals(const void *a, const void *b)
{
    return path_compare(((const Original *)a)->path, ((const Original *)b)->path);
}

static bool parse_original(Baseline *baseline, const char *record)
{
    uint64_t numbers[6];
    for (size_t i = 0; i < COUNT(numbers); i++) {
        char *end;
        numbers[i] = strtoull(record, &end, 10);
        if (end == record || *end != ' ')
            return false;
        record = end + 1;
    }
    return vec_push(&baseline->originals, (Original){
                                              .path = arena_copy(&baseline->arena, record),
                                              .flags = (unsigned)numbers[0],
                                              .mode = (mode_t)numbers[1],
                                              .inode = numbers[2],
                                              .size = numbers[3],
                                              .modified = (Time)numbers[4],
                                              .since = (Time)numbers[5],
                                          });
}

/* Returns whether the table is whole. */
static bool parse_table(Baseline *baseline, const Buf *table)
{
    for (size_t at = 0; at < table->size;) {
        const char *record = table->data + at;
        at += strlen(record) + 1;
        if (at > table->size || !parse_original(baseline, record))
            return at == table->size && same(record, LAST_RECORD);
    }
    return false;
}

int baseline_load(Baseline *baseline, int holder, Error *err)
{
    /* Read the mark before the table: it is removed only after the table is complete. */
    char mark[64] = "";
    char *rest;
    best_effort(readlinkat(holder, MOUNTED, mark, sizeof mark - 1));
    baseline->since = strtoll(mark, &rest, 10);
    baseline->top = strtoull(rest, &rest, 10);

    AUTO_BUF Buf table = {0};
    bool exists = read_file_at(holder, TABLE, &table, GIB) == 0;
    if (!exists && errno != ENOENT)
        return fail_errno(err, "read what the host had");
    /* A damaged table may have lost paths of an earlier mount, for which `since` is too late. */
    if (!parse_table(baseline, &table)) {
        baseline->since = same(rest, " 1") ? 0 : baseline->since;
        baseline->dirty = exists;
    }
    return baseline->originals.failed || baseline->arena.failed ? fail_memory(err) : 0;
}

int baseline_save(Baseline *baseline, int holder, bool durable, Error *err)
{
    AUTO_BUF Buf table = {0};
    vec_each (one, &baseline->originals) {
        buf_printf(&table, "%u %u %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", one->flags,
                   (unsigned)one->mode, one->inode, one->size, (uint64_t)one->modified,
                   (uint64_t)one->since, one->path);
        buf_putc(&table, '\0');
    }
    buf_add(&table, LAST_RECORD, sizeof LAST_RECORD);
    if (replace_file(holder, TABLE, &table, durable) < 0)
        return fail_errno(err, "store what the host had");
    baseline->dirty = false;
    return 0;
}

int baseline_inherit(int from, int to, Error *err)
{
    if (linkat(from, TABLE, to, TABLE, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "store what the host had");
    return 0;
}

int baseline_begin(int holder, Time since, const Facts *top, Error *err)
{
    char mark[64];
    snprintf(mark, sizeof mark, "%" PRId64 " %" PRIu64 " %d", since, top->inode,
             faccessat(holder, TABLE, F_OK, 0) == 0);
    return symlinkat(mark, holder, MOUNTED) < 0 ? fail_errno(err, "mark the layer as in use") : 0;
}

int baseline_end(int holder, Error *err)
{
    census_remove(holder);
    if (unlinkat(holder, MOUNTED, 0) < 0)
        return fail_errno(err, "mark the layer as no longer in use");
    return 0;
}

bool baseline_is_complete(int holder)
{
    Facts mark;
    return facts_at(holder, MOUNTED, &mark) == 0 && !mark.mode;
}

const Original *baseline_find(const Baseline *baseline, const char *path)
{
    const Originals *all = &baseline->originals;
    Original key = {.path = path};
    return all->count ? bsearch(&key, all->items, all->count, sizeof key, compare_originals) : NULL;
}

Original baseline_original(const Baseline *baseline, const char *path)
{
    const Original *found = baseline_find(baseline, path);
    return found ? *found : (Original){.path = path};
}

int baseline_put(Baseline *baseline, const Originals *originals, Error *err)
{
    AUTO_VEC Originals added = {0};
    vec_each (one, originals) {
        Original *known = (Original *)baseline_find(baseline, one->path);
        if (known)
            *known = *one;
        else
            vec_push(&added, *one);
    }
    vec_each (one, &added)
        vec_push(&baseline->originals, *one);
    vec_sort(&baseline->originals, compare_originals);
    return originals->failed || added.failed || baseline->originals.failed ? fail_memory(err) : 0;
}

Original original_of(const char *path, const Facts *facts, Time since)
{
    unsigned flags = facts->linked && facts->changed <= since ? ORIGINAL_LINKED : 0;
    return (Original){path, flags, facts->mode, facts->inode, facts->size, facts->modified, since};
}

bool is_git_index(const char *path, mode_t mode, bool in_git)
{
    return S_ISREG(mode) && same(path_name(path), "index") &&
           (in_git || starts_with(path, ".git/") || strstr(path, "/.git/"));
}

uint64_t staged_hash(int fd)
{
    AUTO_BUF Buf index = {0};
    return fd < 0 || content_read(fd, S_IFREG, &index, LARGEST_INDEX) < 0 ? 0 : index_hash(&index);
}

static bool can_be_hashed(const Facts *facts)
{
    return (S_ISREG(facts->mode) || S_ISLNK(facts->mode)) && facts->size <= CONTENT_MAX_HASHED;
}

void original_add_hash(Original *original, bool in_git, int folder, const char *name,
                       const Facts *facts)
{
    bool is_index = is_git_index(original->path, facts->mode, in_git);
    AUTO_CLOSE int fd =
        is_index || can_be_hashed(facts) ? content_open(folder, name, facts->mode) : -1;
    uint64_t hash = fd < 0 ? 0 : is_index ? staged_hash(fd) : content_hash(fd, facts->mode);
    Facts now;
    if (!hash || facts_at(fd, "", &now) < 0 || now.inode != facts->inode ||
        now.changed != facts->changed)
        return;
    original->flags |= is_index ? ORIGINAL_STAGED : ORIGINAL_HASHED;
    original->size = hash;
}

/*
 * An editor or a checkout may write the same content to a new inode, which is no conflict. But
 * another inode with an old mtime is a different file that the host has moved here.
 */
static bool has_same_content(const Original *then, int host, const Facts *now)
{
    if (!can_be_hashed(now) || (now->inode != then->inode && now->modified <= then->since))
        return false;
    AUTO_CLOSE int folder = open_parent(host, then->path);
    AUTO_CLOSE int fd = folder < 0 ? -1 : content_open(folder, path_name(then->path), now->mode);
    return fd >= 0 && content_hash(fd, now->mode) == then->size;
}

static bool is_untouched(const Original *then, const Facts *now)
{
    return now->inode == then->inode && now->modified == then->modified &&
           (then->flags & ORIGINAL_STAGED || now->size == then->size) &&
           (then->flags & ORIGINAL_LINKED || now->changed <= then->since);
}

Conflict original_conflict(const Original *original, int host, const Facts *now)
{
    if (original->flags & ORIGINAL_APPLYING && (!now->mode || S_ISDIR(now->mode)))
        return CONFLICT_NONE;
    if (!now->mode)
        return original->mode ? CONFLICT_DELETED : CONFLICT_NONE;
    if (!original->mode)
        return CONFLICT_CREATED;
    if (S_ISDIR(now->mode) && S_ISDIR(original->mode))
        return CONFLICT_NONE;
    if (now->mode != original->mode || original->flags & ORIGINAL_DOUBT)
        return CONFLICT_CHANGED;
    bool is_same = original->flags & ORIGINAL_HASHED ? has_same_content(original, host, now)
                                                     : is_untouched(original, now);
    return is_same ? CONFLICT_NONE : CONFLICT_CHANGED;
}
