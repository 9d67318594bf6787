/*
 * The objects that were written while commands ran. Content from an earlier commit needs no review,
 * so without this list one call could commit a hook, and the next could check it out.
 *
 * It is a file of the first eight bytes of each id. A second one lists those that the host has had
 * in a held path since, and so has accepted.
 */
#include "monitor/history/parts.h"

#include <endian.h>
#include <stdio.h>

#include "base/io.h"
#include "base/path.h"

#define LEDGER "written"
#define ACCEPTED "accepted"
#define MAX_LIST_SIZE GIB

enum {
    MAX_FILES = 1000000
};

typedef struct {
    unsigned char bytes[8];
} Prefix;

static bool prefix_parse(const char *folder, const char *rest, Prefix *prefix)
{
    char digits[2 * sizeof *prefix + 1];
    snprintf(digits, sizeof digits, "%s%s", folder, rest);
    if (strspn(digits, "0123456789abcdef") != sizeof digits - 1)
        return false;
    memcpy(prefix->bytes, &(uint64_t){htobe64(strtoull(digits, NULL, 16))}, sizeof prefix->bytes);
    return true;
}

static uint32_t number_at(const char *bytes)
{
    const unsigned char *at = (const unsigned char *)bytes;
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

/* gitformat-pack(5): a header, 256 running counts, and then the ids. Version 1 has no header. */
bool pack_index_list(const Buf *index, size_t id_size, Buf *ids)
{
    enum {
        HEADER = 8,
        COUNTS = 256 * 4,
        OFFSET = 4
    };
    bool has_header = index->size >= HEADER && memcmp(index->data, "\377tOc", 4) == 0;
    size_t at = (has_header ? HEADER : 0) + COUNTS;
    size_t step = id_size + (has_header ? 0 : OFFSET);
    if (index->size < at || number_at(index->data + at - 4) > (index->size - at) / step)
        return false;
    for (uint32_t left = number_at(index->data + at - 4); left > 0; left--, at += step)
        buf_add(ids, index->data + at + (has_header ? 0 : OFFSET), sizeof(Prefix));
    return true;
}

static bool add_ids(const History *history, const char *path, const Buf *content, Buf *ids)
{
    Prefix prefix;
    if (!starts_with(path, "objects/pack/")) {
        char folder[3];
        snprintf(folder, sizeof folder, "%s", path + strlen("objects/"));
        if (prefix_parse(folder, path_name(path), &prefix))
            buf_add(ids, &prefix, sizeof prefix);
        return true;
    }
    return !ends_with(path, ".idx") ||
           pack_index_list(content, history_id_digits(history) / 2, ids);
}

static int compare_saved(const void *path, const void *saved)
{
    return strcmp(path, ((const Saved *)saved)->path);
}

void ledger_note_folder(History *history, const char *path, const SavedFiles *before, Buf *ids)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    int more = folder_names(history->folder, path, MAX_FILES, &arena, &names);
    history->is_ledger_lost |= more > 0 || (more < 0 && errno != ENOENT);
    vec_each (name, &names) {
        const char *file = path_join(&arena, path, *name);
        AUTO_CONTENT Content index = {0};
        if (before->count &&
            bsearch(file, before->items, before->count, sizeof(Saved), compare_saved))
            continue;
        if ((ends_with(file, ".idx") &&
             content_load(history->folder, file, MAX_LIST_SIZE, &index) < 0) ||
            !add_ids(history, file, &index.data, ids))
            history->is_ledger_lost |= errno != ENOENT;
    }
}

static int compare_prefixes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Prefix));
}

/* A gc repacks objects that were there before the command, and those are not its work. */
static void drop_old(History *history, Buf *ids)
{
    AUTO_BUF Buf old = {0};
    vec_each (unit, &history->units) {
        AUTO_ARENA Arena arena = {0};
        AUTO_VEC SavedFiles files = {0};
        if (starts_with(unit->path, "objects/"))
            best_effort(unit_files(history, unit, &arena, &files));
        vec_each (saved, &files) {
            AUTO_BUF Buf index = {0};
            if (!ends_with(saved->path, ".idx") || saved_read(saved, &index) == 0)
                add_ids(history, saved->path, &index, &old);
        }
    }
    size_t count = old.size / sizeof(Prefix);
    if (count == 0)
        return;
    qsort(old.data, count, sizeof(Prefix), compare_prefixes);
    size_t kept = 0;
    for (size_t at = 0; at < ids->size; at += sizeof(Prefix))
        if (!bsearch(ids->data + at, old.data, count, sizeof(Prefix), compare_prefixes)) {
            memmove(ids->data + kept, ids->data + at, sizeof(Prefix));
            kept += sizeof(Prefix);
        }
    buf_resize(ids, kept);
}

void ledger_write(Monitor *monitor, History *history, Buf *ids, bool has_new_packs)
{
    if (has_new_packs && ids->size > 0)
        drop_old(history, ids);
    if (ids->size > 0 || ids->failed)
        history->is_ledger_lost |= store_append(monitor, history, LEDGER, ids) < 0;
}

static bool list_has(const Buf *list, const Prefix *prefix)
{
    return list->size > 0 && memmem(list->data, list->size, prefix, sizeof *prefix);
}

static void load(Monitor *monitor, History *history)
{
    int store = history->is_ledger_loaded ? -1 : history_store(monitor, history, false);
    history->is_ledger_loaded = true;
    if (store < 0)
        return;
    if (read_file_at(store, LEDGER, &history->written, MAX_LIST_SIZE) < 0 && errno != ENOENT)
        history->is_ledger_lost = true;
    best_effort(read_file_at(store, ACCEPTED, &history->accepted, MAX_LIST_SIZE));
}

bool ledger_has(Monitor *monitor, History *history, const ObjectId *id)
{
    Prefix prefix;
    load(monitor, history);
    return history->is_ledger_lost || !prefix_parse("", id->text, &prefix) ||
           (list_has(&history->written, &prefix) && !list_has(&history->accepted, &prefix));
}

bool ledger_has_accepted(Monitor *monitor, History *history, const ObjectId *id)
{
    Prefix prefix;
    load(monitor, history);
    return prefix_parse("", id->text, &prefix) && list_has(&history->accepted, &prefix);
}

void ledger_accept(Monitor *monitor, History *history, const ObjectId *id)
{
    Prefix prefix;
    if (ledger_has_accepted(monitor, history, id) || !prefix_parse("", id->text, &prefix))
        return;
    buf_add(&history->accepted, &prefix, sizeof prefix);
    best_effort(store_append(monitor, history, ACCEPTED, &(Buf){(char *)&prefix, sizeof prefix}));
}

void ledger_forget(History *history)
{
    buf_free(&history->written);
    buf_free(&history->accepted);
    history->is_ledger_loaded = false;
}
