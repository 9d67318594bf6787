#include "workspace/review/review.h"

#include "changes/folder_lock.h"
#include "changes/hold.h"
#include "changes/reserve.h"
#include "changes/snapshot_files.h"
#include "policy/resolve.h"
#include "workspace/review/applied.h"
#include "workspace/review/kept_run.h"
#include "workspace/review/undo_store.h"

/* Whatever else a fork's sandbox can write to belongs to the user, or is only a cache. */
static const char *const forked_folders[] = {STORE_HOME, STORE_PACKAGES};

int review_workdir(const Store *store, Arena *arena, Workdir *out, Error *err)
{
    CLEANUP(policy_release) Policy *policy = record_read_policy(store, err);
    if (!policy)
        return -1;
    const char *workdir = policy_text(policy, OPT_WORKDIR);
    *out = (Workdir){.store = store->folder, .private = workdir ? NULL : STORE_WORK};
    if (!workdir)
        return 0;
    if (!policy_flag(policy, OPT_COW)) {
        fail(err, "not_cow", "the workspace is not copy-on-write: it writes straight to %s",
             workdir);
        return with_fix(err, "create one with --cow");
    }
    Resolved found;
    resolve_path(arena, arena_copy(arena, workdir), &found);
    out->source = found.real;
    return arena->failed ? fail_memory(err) : 0;
}

const char *review_source(const Store *store, Arena *arena, Error *err)
{
    Workdir workdir;
    if (review_workdir(store, arena, &workdir, err) < 0)
        return NULL;
    if (!workdir.source) {
        fail(err, "not_cow", "the workspace is not copy-on-write: its workdir is a private folder");
        with_fix(err, "take files out with `hutch cp`, or create a workspace with --cow");
    }
    return workdir.source;
}

/* The changes that a call is about. */
typedef struct {
    const Store *store;
    const Strings *paths;
    const char *source;
} Selection;

static int scan(const Selection *selection, bool strict, Changes *out, Error *err)
{
    changes_free(out);
    if (changes_scan(out, selection->store->folder, err) < 0)
        return -1;
    return changes_choose(out, selection->source, selection->paths, strict, err);
}

int review_scan(const Store *store, const Strings *paths, Changes *out, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Selection selection = {store, paths, review_source(store, &arena, err)};
    return selection.source ? scan(&selection, true, out, err) : -1;
}

bool paths_name_git(const Strings *paths)
{
    AUTO_ARENA Arena arena = {0};
    vec_each (path, paths)
        for (const char *part = *path; *part; part += strcspn(part, "/"), part += *part == '/')
            if (is_git_name(arena_slice(&arena, part, strcspn(part, "/"))))
                return true;
    return false;
}

static int halt(const Store *store, Error *err)
{
    return kept_run_check_ended(store, err) < 0 ? -1 : workspace_halt(store, err);
}

/* Returns the gate, with the stored changes in order. */
static int halt_and_recover(const Store *store, Error *err)
{
    AUTO_UNLOCK int gate = halt(store, err);
    return gate < 0 || overlays_recover(store->folder, err) < 0 ? -1 : take_fd(&gate);
}

/* Returns the gate, with the reserve free for the work. */
static int halt_for_change(const Store *store, Error *err)
{
    int gate = halt(store, err);
    if (gate >= 0)
        reserve_release(store->folder);
    return gate;
}

/* After an apply or a discard. A kept run goes once it has neither changes nor snapshots. */
static int conclude(const Store *store, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_VEC Strings tags = {0};
    int is_unchanged = store_is_unchanged(store->folder, err);
    if (is_unchanged == 0)
        reserve_make(store->folder);
    if (is_unchanged != 1 || !store_is_kept_run(store))
        return MIN(is_unchanged, 0);
    if (stack_open(&stack, store->folder, false, err) < 0 ||
        snapshot_tags(&stack, &stack.arena, &tags, err) < 0)
        return -1;
    return tags.count ? 0 : store_remove(store, err);
}

/* An apply that was killed may have done all there was at a path. */
static int recover_and_scan(const Selection *selection, Changes *out, Error *err)
{
    int was_applying = overlays_recover(selection->store->folder, err);
    return was_applying < 0 ? -1 : scan(selection, !was_applying, out, err);
}

static int apply_in_turn(const Selection *selection, ApplyOptions choices, Changes *out, Error *err)
{
    const Store *store = selection->store;
    AUTO_FOLDER_LOCK FolderLock lock = {0};
    if (folder_lock_take(&lock, store->folder, err) < 0 ||
        recover_and_scan(selection, out, err) < 0 || apply_check(out, choices, err) < 0)
        return -1;
    /* With --force the host's files may be newer than those that an earlier attempt has kept. */
    AUTO_UNDO_RECORD UndoRecord record = UNDO_RECORD_INIT;
    if (changes_count_chosen(out) > 0 &&
        undo_record_begin(&record, store, selection->source, out, !choices.force, err) < 0)
        return with_context(err, "nothing was applied");
    applied_note(store->state, out);
    int result = apply_chosen(out, choices, record.folder, err);
    undo_record_end(&record, result == 0);
    return result;
}

int review_apply(const Store *store, const Strings *paths, ApplyOptions choices, Changes *out,
                 Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Selection selection = {store, paths, review_source(store, &arena, err)};
    if (!selection.source)
        return -1;
    /* Stop nothing for an apply that is going to be refused, or has nothing to do. */
    if (store_is_locked(store, LOCK_KEEPER)) {
        if (scan(&selection, true, out, err) < 0 || apply_check(out, choices, err) < 0)
            return -1;
        if (changes_count_chosen(out) == 0)
            return 0;
    }
    AUTO_UNLOCK int gate = halt_for_change(store, err);
    return gate < 0 || apply_in_turn(&selection, choices, out, err) < 0 ? -1 : conclude(store, err);
}

json_t *review_applied_json(const Changes *applied, Error *err)
{
    Counts counts;
    if (counts_of(applied, &counts, err) < 0)
        return NULL;
    AUTO_JSON json_t *report = counts_to_json(&counts);
    json_t *held = json_array();
    int failed = 0;
    each_part (part, applied)
        vec_each (change, &part->list)
            if (change->held_back && !S_ISDIR(change->after.mode))
                failed |= json_array_append_new(held, json_exact(change->shown));
    size_t remaining = changes_count(applied) - changes_count_chosen(applied);
    failed |= json_object_set_new(report, "held", held);
    failed |= json_object_set_new(report, "remaining", json_integer((json_int_t)remaining));
    if (!failed)
        return TAKE(report);
    fail_memory(err);
    return NULL;
}

static int discard_some(const Selection *selection, Error *err)
{
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    return recover_and_scan(selection, &changes, err) < 0 ? -1 : discard_chosen(&changes, err);
}

int review_discard(const Store *store, const Strings *paths, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CHANGES Changes first_look = CHANGES_INIT;
    Selection selection = {store, paths, review_source(store, &arena, err)};
    /* Stop nothing for a path that is going to be refused. */
    if (!selection.source || (paths->count > 0 && store_is_locked(store, LOCK_KEEPER) &&
                              scan(&selection, true, &first_look, err) < 0))
        return -1;
    changes_free(&first_look);
    AUTO_UNLOCK int gate = halt_for_change(store, err);
    if (gate < 0 ||
        (paths->count > 0 ? discard_some(&selection, err) : discard_all(store->folder, err)) < 0)
        return -1;
    return conclude(store, err);
}

int review_snapshot(const Store *store, const char *tag, bool replace, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(store, &arena, &workdir, err) < 0 ||
        snapshot_can_take(&workdir, tag, replace, err) < 0)
        return -1;
    AUTO_UNLOCK int gate = halt_and_recover(store, err);
    if (gate < 0 || (workdir.private && !store_make_folder(store, STORE_WORK, &arena, err)))
        return -1;
    return snapshot_take(&workdir, tag, replace, err);
}

/* Stops nothing for a snapshot that does not exist. */
static int act_on_snapshot(const Store *store, const char *tag,
                           int (*act)(const Workdir *, const char *, Error *), Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(store, &arena, &workdir, err) < 0 ||
        snapshot_can_restore(&workdir, tag, err) < 0)
        return -1;
    AUTO_UNLOCK int gate = halt_and_recover(store, err);
    return gate < 0 ? -1 : act(&workdir, tag, err);
}

int review_restore(const Store *store, const char *tag, Error *err)
{
    return act_on_snapshot(store, tag, snapshot_restore, err);
}

int review_delete_snapshot(const Store *store, const char *tag, Error *err)
{
    return act_on_snapshot(store, tag, snapshot_delete, err);
}

json_t *review_snapshots(const Store *store, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_VEC Snapshots snapshots = {0};
    Workdir workdir;
    if (review_workdir(store, &stack.arena, &workdir, err) < 0 ||
        stack_open(&stack, store->folder, false, err) < 0 ||
        snapshot_list(&stack, &stack.arena, &snapshots, err) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    int failed = !list;
    vec_each (one, &snapshots)
        failed |=
            json_array_append_new(list, json_pack("{so sI}", "tag", json_text(one->tag), "created",
                                                  (json_int_t)time_spec(one->time).tv_sec));
    if (!failed)
        return TAKE(list);
    fail_memory(err);
    return NULL;
}

static int fill_fork(const Store *store, const Workdir *workdir, const Store *draft, Error *err)
{
    AUTO_JSON json_t *record = record_read(store, err);
    if (!record)
        return -1;
    if (json_object_set_new(record, "created", json_integer(time_spec(time_now()).tv_sec)) < 0)
        return fail_memory(err);
    for (size_t i = 0; i < COUNT(forked_folders); i++)
        if (copy_store_folder(store->folder, draft->folder, forked_folders[i], err) < 0)
            return -1;
    return snapshot_fork(workdir, draft->folder, err) < 0 ? -1 : record_write(draft, record, err);
}

static int check_name_is_free(const Store *store, const char *name, Error *err)
{
    if (store_check_name(name, err) < 0)
        return -1;
    AUTO_STORE Store *taken = store_open(store->state, name, err);
    if (!taken)
        return 0;
    fail(err, "exists", "there is already a workspace named %s", name);
    return with_fix(err, "choose another name, or: hutch rm %s", name);
}

Store *review_fork(const Store *store, const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if ((name && check_name_is_free(store, name, err) < 0) ||
        review_workdir(store, &arena, &workdir, err) < 0)
        return NULL;
    AUTO_UNLOCK int gate = halt_and_recover(store, err);
    AUTO_STORE Store *draft = gate < 0 ? NULL : store_draft(store->state, err);
    if (!draft || fill_fork(store, &workdir, draft, err) < 0 || store_publish(draft, name, err) < 0)
        return NULL;
    return TAKE(draft);
}
