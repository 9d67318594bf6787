/* Putting back what an apply replaced or deleted. What that takes away is kept as a run. */
#include "changes/folder_lock.h"
#include "changes/history.h"
#include "workspace/handle.h"
#include "workspace/review/kept_run.h"
#include "workspace/review/review.h"
#include "workspace/review/undo_store.h"

static json_t *describe(const UndoRecord *record, const Changes *changes, Error *err)
{
    Counts counts;
    if (counts_of(changes, &counts, err) < 0)
        return NULL;
    AUTO_JSON json_t *report = counts_to_json(&counts);
    json_t *about =
        json_pack("{so so sn}", "name", json_text(*record->name == '.' ? NULL : record->name),
                  "workdir", json_text(record->workdir), "kept");
    return check_memory(json_object_update_new(report, about) < 0 ? NULL : TAKE(report), err);
}

static int apply_inverse(const UndoRecord *record, const char *state, ApplyOptions choices,
                         Changes *changes, json_t *report, Error *err)
{
    if (changes_count_chosen(changes) == 0)
        return 0;
    KeptRun *run = kept_run_for_undo(state, record->workdir, err);
    if (!run)
        return with_context(err, "nothing was undone");
    const Store *kept = kept_run_store(run);
    int result = apply_chosen(changes, choices, kept->folder, err);
    json_object_set_new(report, "kept", json_text(kept->name));
    kept_run_close(run);
    return result;
}

static json_t *undo(UndoRecord *record, const char *state, bool force, Changes *changes, Error *err)
{
    ApplyOptions choices = {HELD_CODE, force, .restoring = true};
    AUTO_FOLDER_LOCK FolderLock lock = {0};
    if (folder_lock_take(&lock, record->folder, err) < 0 ||
        overlays_recover(record->folder, err) < 0 ||
        changes_scan_plainly(changes, record->folder, err) < 0)
        return NULL;
    history_spare_objects(changes, record->time);
    AUTO_JSON json_t *report =
        apply_check(changes, choices, err) < 0 ? NULL : describe(record, changes, err);
    if (!report || apply_inverse(record, state, choices, changes, report, err) < 0 ||
        undo_record_remove(record, err) < 0)
        return NULL;
    return TAKE(report);
}

/* Its overlay would go on showing the files that are gone. */
static void stop_workspace(const UndoRecord *record, const char *state)
{
    Error ignored;
    AUTO_ARENA Arena arena = {0};
    AUTO_STORE Store *store = store_open(state, record->name, &ignored);
    Workdir workdir;
    if (store && store_is_locked(store, LOCK_KEEPER) &&
        review_workdir(store, &arena, &workdir, &ignored) == 0 && workdir.source &&
        same(workdir.source, record->workdir))
        best_effort(workspace_stop(store, &ignored));
}

static int tell(const OperationCall *call, const json_t *report, const Changes *undone, Error *err)
{
    Counts counts;
    if (counts_of(undone, &counts, err) < 0)
        return -1;
    AUTO_BUF Buf text = {0};
    counts_describe(&counts, &text);
    operation_note(call, "undid the apply of %s in %s: %s",
                   json_get_text(report, "name") ?: "a sandbox", json_get_text(report, "workdir"),
                   buf_text(&text));
    const char *kept = json_get_text(report, "kept");
    if (!kept)
        return 0;
    operation_note(call, "what that took away is kept as %s", kept);
    operation_note(call, "  hutch apply %s", kept);
    operation_note(call, "  hutch discard %s", kept);
    return 0;
}

/* Which applies count. It goes by names, since a kept run is gone once it has been applied. */
static int make_query(const OperationCall *call, Arena *arena, UndoQuery *out, Error *err)
{
    if (call->store) {
        /* A server's client must not reach the workdir of an earlier workspace of this name. */
        *out = (UndoQuery){call->store->state, call->store->name,
                           review_source(call->store, arena, err)};
        return out->workdir ? 0 : -1;
    }
    if (call->workspace) {
        const Handle *handle = handle_of(call->workspace, err);
        *out = handle ? (UndoQuery){handle->state, handle->name} : *out;
        return handle ? 0 : -1;
    }
    if (call->words.count)
        return store_check_name(out->name = operation_word(call), err);
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!here)
        return fail_errno(err, "find the current folder");
    out->near = arena_copy(arena, here);
    return arena->failed ? fail_memory(err) : 0;
}

json_t *op_undo(OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    AUTO_UNDO_RECORD UndoRecord record = UNDO_RECORD_INIT;
    UndoQuery query = {0};
    if (make_query(call, &arena, &query, err) < 0 || undo_record_find(&record, &query, err) < 0)
        return NULL;
    AUTO_JSON json_t *report =
        undo(&record, query.state, operation_flag(call, "force"), &changes, err);
    if (!report)
        return review_fail(call, &changes, err);
    stop_workspace(&record, query.state);
    return call->as_text && tell(call, report, &changes, err) < 0 ? NULL : TAKE(report);
}
