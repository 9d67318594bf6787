#include "workspace/review/undo.h"

#include "changes/folder_lock.h"
#include "changes/history.h"
#include "workspace/review/kept_run.h"
#include "workspace/review/review.h"

static json_t *describe(const UndoRecord *record, const Changes *changes, Error *err)
{
    Counts counts;
    if (counts_of(changes, &counts, err) < 0)
        return NULL;
    AUTO_JSON json_t *report = counts_to_json(&counts);
    if (json_object_update_new(report,
                               json_pack("{so so sn}", "name",
                                         json_text(*record->name == '.' ? NULL : record->name),
                                         "workdir", json_text(record->workdir), "kept")) == 0)
        return TAKE(report);
    fail_memory(err);
    return NULL;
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

json_t *review_undo(UndoQuery query, bool force, Changes *out, Error *err)
{
    AUTO_FREE char *here = query.name ? NULL : getcwd(NULL, 0);
    if (!query.name && !(query.near = here)) {
        fail_errno(err, "find the current folder");
        return NULL;
    }
    AUTO_UNDO_RECORD UndoRecord record = UNDO_RECORD_INIT;
    json_t *report = undo_record_find(&record, &query, err) < 0
                         ? NULL
                         : undo(&record, query.state, force, out, err);
    if (report)
        stop_workspace(&record, query.state);
    return report;
}
