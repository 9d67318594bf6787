#include "workspace/review/undo_store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "policy/plan.h"

#define UNDO_FOLDER "undo"
#define ABOUT "apply.json"
#define UNFINISHED "unfinished" /* an empty file, until the apply is complete */

#define HOUR ((Time)3600 * 1000000000)

enum {
    KEPT_DAYS = 7,
    MAX_RECORDS = 1000,
    MAX_BYTES = GIB,
    ENTRY_BYTES = 4 * KIB, /* what each file is taken to cost beyond its content */
};

/* A record's name is "TIME-BYTES-LAYER", so that expiring needs no more than a listing. */
typedef struct {
    Time time;
    uint64_t bytes;
    const char *layer;
} RecordName;

static bool parse_name(const char *id, RecordName *out)
{
    char *rest;
    out->time = strtoll(id, &rest, 10);
    out->bytes = *rest == '-' ? strtoull(rest + 1, &rest, 10) : 0;
    out->layer = rest + (*rest == '-');
    return out->time > 0 && is_token(out->layer);
}

static int compare_newest_first(const void *a, const void *b)
{
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

static int list_records(UndoRecord *record, const char *state, bool create, Strings *ids,
                        Error *err)
{
    const char *path =
        path_join(&record->arena, state ?: state_folder(&record->arena, NULL), UNDO_FOLDER);
    if (create && mkdir(path, 0700) < 0 && errno != EEXIST)
        return fail_errno_as(err, "state", "make %s", path);
    record->all = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_DIR DIR *listing = record->all < 0 ? NULL : open_listing(record->all, ".");
    Facts facts;
    if (!listing || facts_at(record->all, "", &facts) < 0)
        return errno == ENOENT && !create ? 0 : fail_errno_as(err, "state", "list %s", path);
    /* Whoever can write here chooses what an undo writes, and where. */
    if (facts.uid != geteuid() || facts.mode & 022) {
        fail(err, "state", "other users can write to %s", path);
        return with_fix(err, "set HUTCH_STATE_DIR to a folder that is yours alone");
    }
    RecordName name;
    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (parse_name(entry->d_name, &name))
            vec_push(ids, arena_copy(&record->arena, entry->d_name));
    vec_sort(ids, compare_newest_first);
    return ids->failed || record->arena.failed ? fail_memory(err) : 0;
}

static void unlock(UndoRecord *record)
{
    if (record->folder >= 0)
        best_effort(flock(record->folder, LOCK_UN));
    close_fd(&record->folder);
}

/* `how` is 0 or LOCK_NB. Returns -1 with errno set. */
static int open_locked(UndoRecord *record, const char *id, int how)
{
    RecordName name;
    unlock(record);
    record->id = id;
    record->time = parse_name(id, &name) ? name.time : 0;
    AUTO_CLOSE int folder = open_beneath(record->all, id, O_RDONLY | O_DIRECTORY);
    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_EX | how)) < 0)
        return -1;
    record->folder = take_fd(&folder);
    return 0;
}

void undo_record_close(UndoRecord *record)
{
    unlock(record);
    close_fd(&record->all);
    arena_free(&record->arena);
}

/* Without its first file it counts as gone, whatever a kill leaves of the rest. */
int undo_record_remove(UndoRecord *record, Error *err)
{
    if (tree_remove(record->folder, UNFINISHED) < 0 || tree_remove(record->folder, ABOUT) < 0 ||
        tree_remove(record->all, record->id) < 0)
        return fail_errno_as(err, "state", "remove " UNDO_FOLDER "/%s", record->id);
    unlock(record);
    return 0;
}

/* The limits on size and number spare the last hour's, so that even a huge apply can be undone. */
static void expire(UndoRecord *record, const Strings *ids, uint64_t total)
{
    Time now = time_now();
    vec_each (id, ids) {
        RecordName name;
        parse_name(*id, &name);
        total += MIN(name.bytes, (uint64_t)MAX_BYTES + 1);
        bool is_surplus = total > MAX_BYTES || id - ids->items >= MAX_RECORDS;
        Error ignored;
        if (now - name.time > (is_surplus ? HOUR : HOUR * 24 * KEPT_DAYS) &&
            open_locked(record, *id, LOCK_NB) == 0)
            best_effort(undo_record_remove(record, &ignored));
    }
    unlock(record);
}

static uint64_t bytes_to_keep(const Changes *changes)
{
    uint64_t bytes = 0;
    each_part (part, changes)
        vec_each (change, &part->list)
            if (change->chosen && change->before.mode)
                bytes += MIN(change->before.size, (uint64_t)MAX_BYTES) + ENTRY_BYTES;
    return bytes;
}

static bool resume(UndoRecord *record, const Strings *ids, const char *layer)
{
    vec_each (id, ids)
        if (ends_with(*id, layer))
            return open_locked(record, *id, LOCK_NB) == 0 &&
                   faccessat(record->folder, UNFINISHED, F_OK, 0) == 0;
    return false;
}

static int create(UndoRecord *record, const char *id, const char *name, const char *workdir)
{
    AUTO_JSON json_t *about = json_pack("{si ss so}", "format", STACK_FORMAT, "name", name,
                                        "workdir", json_exact(workdir));
    AUTO_BUF Buf text = {0};
    errno = ENOMEM;
    if (!about || record->arena.failed || mkdirat(record->all, id, 0700) < 0 ||
        open_locked(record, id, 0) < 0)
        return -1;
    json_add(&text, about, false);
    if (replace_file(record->folder, ABOUT, &text, true) < 0)
        return -1;
    return replace_file(record->folder, UNFINISHED, &(Buf){0}, false);
}

int undo_record_begin(UndoRecord *record, const Store *store, const char *workdir,
                      const Changes *changes, bool may_resume, Error *err)
{
    AUTO_VEC Strings ids = {0};
    if (list_records(record, store->state, true, &ids, err) < 0)
        return -1;
    /* The workdir's layers are the last to go. */
    const Stack *stack = changes->stack.count ? &changes->stack : &changes->git->stack;
    const char *layer = stack->layers[0].id.text;
    uint64_t bytes = bytes_to_keep(changes);
    expire(record, &ids, bytes);
    if (may_resume && resume(record, &ids, layer))
        return 0;
    unlock(record);
    const char *id =
        arena_printf(&record->arena, "%019" PRId64 "-%" PRIu64 "-%s", time_now(), bytes, layer);
    if (create(record, id, store->name, workdir) == 0)
        return 0;
    fail_errno_as(err, "state", "keep a record for `hutch undo` in %s", store->state);
    undo_record_end(record, false);
    return -1;
}

void undo_record_end(UndoRecord *record, bool is_complete)
{
    Error ignored;
    if (record->folder < 0)
        return;
    if (is_complete)
        best_effort(unlinkat(record->folder, UNFINISHED, 0));
    else if (store_is_unchanged(record->folder, &ignored) == 1)
        best_effort(undo_record_remove(record, &ignored));
}

/* 1 if it matches, and 0 if not. One that has no description was never begun, or is being removed.
 */
static int read_about(UndoRecord *record, const char *id, const UndoQuery *query, Error *err)
{
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf workdir = {0};
    const char *path = relative_join(&record->arena, id, ABOUT);
    if (read_file_at(record->all, path, &text, MIB) < 0)
        return errno == ENOENT ? 0 : fail_errno_as(err, "state", "read " UNDO_FOLDER "/%s", path);
    AUTO_JSON json_t *about = json_parse(buf_text(&text), text.size, ABOUT, "damaged", err);
    const char *name = json_get_text(about, "name");
    /* To pass over it might undo an earlier apply than the one that was meant. */
    if (!name || !json_add_exact(&workdir, json_object_get(about, "workdir")) ||
        *buf_text(&workdir) != '/') {
        fail(err, "damaged", "the state folder's " UNDO_FOLDER "/%s is damaged", path);
        return with_fix(err, "copy what you need from that folder, and delete it");
    }
    record->name = arena_copy(&record->arena, name);
    record->workdir = arena_copy(&record->arena, buf_text(&workdir));
    if (record->arena.failed || workdir.failed)
        return fail_memory(err);
    return (!query->name || same(query->name, name)) &&
           (!query->workdir || same(query->workdir, record->workdir)) &&
           (!query->near || path_within(query->near, record->workdir) ||
            path_within(record->workdir, query->near));
}

/* As read_about. Locking waits for an apply or undo that is at work on it, and may remove it. */
static int open_if_matching(UndoRecord *record, const char *id, const UndoQuery *query, Error *err)
{
    int matches = read_about(record, id, query, err);
    if (matches != 1)
        return matches;
    if (open_locked(record, id, 0) < 0)
        return errno == ENOENT ? 0 : fail_errno_as(err, "state", "open " UNDO_FOLDER "/%s", id);
    return read_about(record, id, query, err);
}

int undo_record_find(UndoRecord *record, const UndoQuery *query, Error *err)
{
    AUTO_VEC Strings ids = {0};
    if (list_records(record, query->state, false, &ids, err) < 0)
        return -1;
    vec_each (id, &ids) {
        int found = open_if_matching(record, *id, query, err);
        if (found != 0)
            return MIN(found, 0);
    }
    if (query->near) {
        fail(err, "no_undo", "there is no apply to undo in %s", query->near);
        return with_fix(err, "for one elsewhere, go there or name its workspace: hutch undo NAME");
    }
    fail(err, "no_undo", "there is no apply of %s to undo",
         query->name && query->name[0] != '.' ? query->name : "this workspace");
    return with_fix(err, "an apply is kept for up to %d days, and can be undone once", KEPT_DAYS);
}
