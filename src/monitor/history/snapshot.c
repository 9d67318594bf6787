/*
 * A repository's objects and refs before a call. Small files are copied, and large ones are held
 * open, which keeps a deleted file readable.
 *
 * Git adds and removes names, and never writes into these files, so a folder with the same ctime
 * has the same files. A repository with many is copied once, folder by folder, to a cache in the
 * state folder. After that a launch costs one stat for each of its some 260 folders.
 */
#include "monitor/history/parts.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/replace.h"

#define CACHE "folders"
#define MANIFEST "manifest" /* in the cache; reading it is quicker than listing the folder */
#define LARGE (256 * KIB)
#define MAX_RECORD (4 * GIB)

enum {
    MAX_UNCACHED = 40,   /* files; copying so few is quicker than making a cache */
    MAX_FILES = 1000000, /* in one folder */
    MAX_UNITS = 20000,
};

typedef struct {
    Monitor *monitor;
    History *history;
    Arena arena;
    Buf manifest; /* a sorted array of the latest snapshot's cache_entry() */
    Units units;
    size_t copied;
} Update;

static void unit_free(Unit *unit)
{
    free(unit->path);
    buf_free(&unit->record);
    vec_each (fd, &unit->fds)
        close_fd(fd);
    vec_free(&unit->fds);
}

static int compare_units(const void *a, const void *b)
{
    return strcmp(((const Unit *)a)->path, ((const Unit *)b)->path);
}

Unit *snapshot_unit(const History *history, const char *path)
{
    const Units *units = &history->units;
    return units->count ? bsearch(&(Unit){(char *)path}, units->items, units->count, sizeof(Unit),
                                  compare_units)
                        : NULL;
}

typedef struct {
    char text[20];
} CacheName;

static CacheName cache_name(uint64_t key, bool has_large)
{
    CacheName name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%s", key, has_large ? "+" : "");
    return name;
}

static uint64_t cache_entry(uint64_t key, bool has_large)
{
    return key << 1 | has_large;
}

static int compare_entries(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static bool manifest_has(const Buf *manifest, uint64_t key, bool has_large)
{
    uint64_t entry = cache_entry(key, has_large);
    return manifest->size && bsearch(&entry, manifest->data, manifest->size / sizeof entry,
                                     sizeof entry, compare_entries);
}

int unit_files(const History *history, Unit *unit, Arena *arena, SavedFiles *out)
{
    Buf *record = &unit->record;
    if (unit->is_cached && !record->size &&
        read_file_at(history->cache, cache_name(unit->key, unit->has_large).text, record,
                     MAX_RECORD) < 0)
        return -1;
    Unpacker in = unpack_start(record);
    size_t large = 0;
    for (const char *name; (name = unpack_text(&in));) {
        Saved saved = {*unit->path ? path_join(arena, unit->path, name) : name, .fd = -1};
        size_t size = 0;
        saved.mode = (mode_t)unpack_number(&in);
        saved.size = unpack_number(&in);
        saved.data = unpack_span(&in, &size);
        if (size != saved.size) {
            saved.data = NULL;
            saved.fd = large < unit->fds.count ? unit->fds.items[large++] : -1;
        }
        vec_push(out, saved);
    }
    return in.failed || out->failed || arena->failed ? -1 : 0;
}

Saved snapshot_single(const History *history, const char *path, Arena *arena)
{
    AUTO_VEC SavedFiles files = {0};
    Unit *unit = snapshot_unit(history, "");
    if (unit)
        best_effort(unit_files(history, unit, arena, &files));
    vec_each (saved, &files)
        if (same(saved->path, path))
            return *saved;
    return (Saved){.fd = -1};
}

int saved_read(const Saved *saved, Buf *out)
{
    if (!saved->data)
        return lseek(saved->fd, 0, SEEK_SET) < 0 ? -1 : read_all(saved->fd, out, MAX_RECORD);
    buf_add(out, saved->data, saved->size);
    return out->failed ? -1 : 0;
}

static void save_file(Unit *unit, int folder, const char *name, uint64_t limit)
{
    AUTO_CLOSE int file =
        openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat info;
    if (file < 0 && errno != ENOENT && errno != ELOOP && errno != ENOTDIR)
        unit->stamp = 0;
    if (file < 0 || fstat(file, &info) < 0 || !S_ISREG(info.st_mode))
        return;
    size_t size = (size_t)info.st_size;
    AUTO_FREE char *data = size <= limit ? malloc(size + 1) : NULL;
    bool is_copied = data && read(file, data, size) == (ssize_t)size;
    pack_text(&unit->record, name);
    pack_number(&unit->record, info.st_mode);
    pack_number(&unit->record, size);
    pack_bytes(&unit->record, is_copied ? data : "", is_copied ? size : 0);
    if (!is_copied && size > 0 && vec_push(&unit->fds, file)) {
        take_fd(&file);
        unit->has_large = true;
    }
}

/* The rest, such as locks and a pack's bitmap, git makes again. */
static bool is_worth_saving(const char *folder, const char *name)
{
    if (same(folder, "objects/pack"))
        return starts_with(name, "pack-") && !ends_with(name, ".bitmap") &&
               !ends_with(name, ".keep");
    return !starts_with(name, "tmp_obj_") && !ends_with(name, ".lock");
}

static void copy_folder(Update *update, Unit *unit)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    AUTO_CLOSE int folder = folder_enter(update->history->folder, unit->path);
    if (folder_list(folder, MAX_FILES, &arena, &names) != 0)
        unit->stamp = 0;
    vec_each (name, &names)
        if (is_worth_saving(unit->path, *name))
            save_file(unit, folder, *name, LARGE);
    pack_text(&unit->record, NULL);
    update->copied += names.count;
}

static bool open_large_files(const History *history, Unit *unit)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC SavedFiles files = {0};
    if (unit_files(history, unit, &arena, &files) < 0)
        return false;
    vec_each (saved, &files)
        if (!saved->data)
            vec_push(&unit->fds, file_open_regular(history->folder, saved->path));
    buf_free(&unit->record);
    return !unit->fds.failed;
}

/* A change within the same tick of the file system's clock would leave the ctime as it is. */
static bool is_settled(const struct stat *info)
{
    Time tick = info->st_ctim.tv_nsec ? 10 * 1000 * 1000 : 2000 * 1000 * 1000;
    return time_now() - facts_from(info).changed > tick;
}

static void add_unit(Update *update, const char *path, const struct stat *info)
{
    Unit unit = {.stamp = is_settled(info) ? stamp_from(info) : 0};
    Unit *old = snapshot_unit(update->history, path);
    if (old && unit.stamp && old->stamp == unit.stamp) {
        unit = *old;
        *old = (Unit){old->path};
    } else {
        unit.key = hash_add(hash_add(0, path, strlen(path)), &unit.stamp, sizeof unit.stamp);
        unit.is_cached = unit.stamp && manifest_has(&update->manifest, unit.key, false);
        unit.has_large =
            unit.stamp && !unit.is_cached && manifest_has(&update->manifest, unit.key, true);
        unit.is_cached |= unit.has_large;
    }
    bool is_reused = unit.path != NULL;
    if (!(unit.path = strdup(path)))
        return;
    if (!is_reused &&
        (!unit.is_cached || (unit.has_large && !open_large_files(update->history, &unit)))) {
        unit.is_cached = unit.has_large = false;
        buf_free(&unit.record);
        copy_folder(update, &unit);
    }
    if (!vec_push(&update->units, unit))
        unit_free(&unit);
}

bool is_object_folder(const char *name)
{
    return same(name, "pack") ||
           (isxdigit((unsigned char)name[0]) && isxdigit((unsigned char)name[1]) && !name[2]);
}

static void add_object_folder(Update *update, const char *name)
{
    struct stat info;
    if (fstatat(update->history->objects, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISDIR(info.st_mode))
        add_unit(update, path_join(&update->arena, "objects", name), &info);
}

static void add_objects(Update *update)
{
    static const char digits[] = "0123456789abcdef";
    History *history = update->history;
    struct stat info;
    bool is_known = fstat(history->objects, &info) == 0;
    history->objects_stamp = is_known && is_settled(&info) ? stamp_from(&info) : 0;
    /* Where most of the 256 folders exist, trying each name is quicker than a listing. */
    if (is_known && info.st_nlink > 128) {
        for (int i = 0; i < 256; i++)
            add_object_folder(update, (char[]){digits[i / 16], digits[i % 16], '\0'});
        add_object_folder(update, "pack");
        return;
    }
    AUTO_VEC Strings names = {0};
    best_effort(folder_list(history->objects, MAX_FILES, &update->arena, &names));
    vec_each (name, &names)
        if (is_object_folder(*name))
            add_object_folder(update, *name);
}

static void add_refs(Update *update, const char *top)
{
    AUTO_VEC Strings queue = {0};
    vec_push(&queue, top);
    for (size_t next = 0; next < MIN(queue.count, MAX_UNITS); next++) {
        const char *path = queue.items[next];
        struct stat info;
        if (file_look(update->history->folder, path, &info) < 0 || !S_ISDIR(info.st_mode))
            continue;
        add_unit(update, path, &info);
        /* Two links mean that it has no folder in it, where the file system counts them. */
        AUTO_DIR DIR *listing =
            info.st_nlink == 2 ? NULL : open_listing(update->history->folder, path);
        for (const struct dirent *entry; listing && (entry = next_entry(listing));)
            if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
                vec_push(&queue, path_join(&update->arena, path, entry->d_name));
    }
}

/* These are copied for each call, because git appends to some, and they lie in a busy folder. */
static void add_singles(Update *update)
{
    static const char *const shared[] = {
        "packed-refs", "shallow", "logs/refs/stash", "info/exclude", "objects/info/alternates",
        "config"};
    static const char *const own[] = {"HEAD", "index", "commondir", "gitdir"};
    History *history = update->history;
    Unit unit = {strdup("")};
    for (size_t i = 0; i < COUNT(shared); i++)
        save_file(&unit, history->folder, shared[i], LARGE);
    /* With core.splitIndex, most of the index is in one of these. */
    AUTO_DIR DIR *listing = open_listing(history->folder, ".");
    for (const struct dirent *entry; listing && (entry = next_entry(listing));)
        if (starts_with(entry->d_name, "sharedindex."))
            save_file(&unit, history->folder, entry->d_name, 0);
    vec_each (checkout, &update->monitor->checkouts) {
        if (!same(checkout->common, history->path) || !path_within(checkout->gitdir, history->path))
            continue;
        const char *below = path_below(checkout->gitdir, history->path);
        for (size_t i = 0; i < (*below ? COUNT(own) : 2); i++)
            save_file(&unit, history->folder, relative_join(&update->arena, below, own[i]),
                      same(own[i], "index") ? 0 : LARGE);
    }
    pack_text(&unit.record, NULL);
    if (!unit.path || !vec_push(&update->units, unit))
        unit_free(&unit);
    history->has_logs = file_look(history->folder, "logs", &(struct stat){0}) == 0;
    history->packed_refs = stamp_of(history->folder, "packed-refs");
}

static void open_cache(Update *update, bool make)
{
    History *history = update->history;
    int store = history->cache < 0 ? history_store(update->monitor, history, make) : -1;
    if (store >= 0 && make)
        best_effort(mkdirat(store, CACHE, 0700));
    if (store >= 0 &&
        (history->cache = openat(store, CACHE, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0 &&
        flock(history->cache, LOCK_SH) < 0)
        close_fd(&history->cache);
}

static int write_in_cache(const History *history, const char *name, const Buf *content)
{
    char draft[32];
    snprintf(draft, sizeof draft, ".%s", token_new().text);
    return content->failed ? -1
                           : replace_at(history->cache, name, content, (Replacement){draft, 0600});
}

static void cache_unit(const History *history, Unit *unit)
{
    if (unit->is_cached || !unit->stamp ||
        write_in_cache(history, cache_name(unit->key, unit->has_large).text, &unit->record) < 0)
        return;
    unit->is_cached = true;
    buf_free(&unit->record);
}

static int write_manifest(Update *update)
{
    Buf *manifest = &update->manifest;
    buf_free(manifest);
    vec_each (unit, &update->history->units)
        if (unit->is_cached)
            buf_add(manifest, &(uint64_t){cache_entry(unit->key, unit->has_large)},
                    sizeof(uint64_t));
    if (manifest->size)
        qsort(manifest->data, manifest->size / sizeof(uint64_t), sizeof(uint64_t), compare_entries);
    return write_in_cache(update->history, MANIFEST, manifest);
}

/* Other sandboxes' snapshots may name older copies, and each of them holds a shared lock. */
static void update_manifest(Update *update)
{
    int cache = update->history->cache;
    AUTO_VEC Strings names = {0};
    bool is_alone = flock(cache, LOCK_EX | LOCK_NB) == 0;
    if (!is_alone)
        best_effort(flock(cache, LOCK_SH));
    if (write_manifest(update) == 0 && is_alone)
        best_effort(folder_names(cache, "", MAX_FILES, &update->arena, &names));
    vec_each (name, &names)
        if (!same(*name, MANIFEST) &&
            !manifest_has(&update->manifest, strtoull(*name, NULL, 16), ends_with(*name, "+")))
            best_effort(unlinkat(cache, *name, 0));
    best_effort(flock(cache, LOCK_SH));
}

void snapshot_update(Monitor *monitor, History *history)
{
    Update update = {monitor, history};
    open_cache(&update, false);
    if (history->cache >= 0)
        best_effort(read_file_at(history->cache, MANIFEST, &update.manifest, MAX_RECORD));
    close_fd(&history->objects);
    close_fd(&history->refs);
    history->objects = folder_enter(history->folder, "objects");
    history->refs = folder_enter(history->folder, "refs");
    /* Refs first: whatever they name is then among the objects, even while the host commits. */
    add_singles(&update);
    add_refs(&update, "refs");
    add_refs(&update, "reftable");
    add_objects(&update);

    vec_each (unit, &history->units)
        unit_free(unit);
    vec_free(&history->units);
    history->units = update.units;
    vec_sort(&history->units, compare_units);
    if (update.copied > MAX_UNCACHED)
        open_cache(&update, true);
    if (history->cache >= 0 && update.copied > 0) {
        vec_each (unit, &history->units)
            cache_unit(history, unit);
        update_manifest(&update);
    }
    buf_free(&update.manifest);
    arena_free(&update.arena);
}
