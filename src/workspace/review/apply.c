/* The operations that end changes: apply and discard. */
#include "changes/folder_lock.h"
#include "changes/snapshot_files.h"
#include "workspace/review/applied.h"
#include "workspace/review/kept_run.h"
#include "workspace/review/review.h"
#include "workspace/review/undo_store.h"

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
static int recover_and_scan(const OperationCall *call, Changes *out, Error *err)
{
    int was_applying = overlays_recover(call->store->folder, err);
    return was_applying < 0 ? -1 : review_scan(call, !was_applying, out, err);
}

static ApplyOptions choices_of(const OperationCall *call)
{
    return (ApplyOptions){(operation_flag(call, "allow-git-config") ? HELD_CODE : 0) |
                              (operation_flag(call, "delete-history") ? HELD_HISTORY : 0),
                          .force = operation_flag(call, "force")};
}

json_t *review_fail(const OperationCall *call, const Changes *changes, const Error *err)
{
    if (!same(err->code, "conflict") || operation_flag(call, "force"))
        return NULL;
    each_part (part, changes)
        vec_each (change, &part->list)
            if (change->chosen && change->conflict)
                operation_note(call, "%s%s on the host: %s", change->in_doubt ? "perhaps " : "",
                               conflict_name(change->conflict), change->shown);
    return NULL;
}

/* A deleted repository has thousands of files, so only the outermost is named. */
static unsigned list_held(const OperationCall *call, const Changes *part)
{
    unsigned reasons = 0;
    const Change *history = NULL;
    vec_each (change, &part->list) {
        reasons |= change->held_back;
        if (!change->held_back || (history && relative_within(change->path, history->path)))
            continue;
        history = change->held_back & HELD_HISTORY && !change->after.mode ? change : NULL;
        if (!S_ISDIR(change->after.mode))
            operation_note(call, "held back: %s", change->shown);
    }
    return reasons;
}

static void tell(const OperationCall *call, const Changes *applied, const Counts *counts)
{
    const char *name = call->store->name;
    AUTO_BUF Buf text = {0};
    counts_describe(counts, &text);
    operation_note(call, "applied%s %s", changes_count_chosen(applied) ? ":" : "", buf_text(&text));

    unsigned held = 0;
    each_part (part, applied)
        held |= list_held(call, part);
    if (held & HELD_CODE)
        operation_note(
            call,
            "git, an agent or an editor acts on such files unasked; look with `hutch diff "
            "%s PATH`, then `hutch apply %s --allow-git-config` or `hutch discard %s`",
            name, name, name);
    if (held & HELD_HISTORY)
        operation_note(
            call,
            "a repository would lose history; keep it with `hutch discard %s`, or go on with "
            "`hutch apply %s --delete-history`",
            name, name);
    vec_each (path, &applied->special)
        operation_note(call, "left out, being a FIFO or socket: %s", *path);
}

static json_t *describe(const OperationCall *call, const Changes *applied, Error *err)
{
    Counts counts;
    if (counts_of(applied, &counts, err) < 0)
        return NULL;
    if (call->as_text)
        tell(call, applied, &counts);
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
    return failed ? operation_done(fail_memory(err)) : TAKE(report);
}

json_t *check_apply(OperationCall *call, Error *err)
{
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (!store_is_locked(call->store, LOCK_KEEPER))
        return review_source(call->store, &changes.arena, err) ? json_null() : NULL;
    if (review_scan(call, true, &changes, err) < 0 ||
        apply_check(&changes, choices_of(call), err) < 0)
        return review_fail(call, &changes, err);
    return changes_count_chosen(&changes) ? json_null() : describe(call, &changes, err);
}

static int apply(const OperationCall *call, Changes *out, Error *err)
{
    const Store *store = call->store;
    ApplyOptions choices = choices_of(call);
    AUTO_ARENA Arena arena = {0};
    AUTO_FOLDER_LOCK FolderLock lock = {0};
    const char *source = review_source(store, &arena, err);
    if (!source || folder_lock_take(&lock, store->folder, err) < 0 ||
        recover_and_scan(call, out, err) < 0 || apply_check(out, choices, err) < 0)
        return -1;
    /* With --force the host's files may be newer than those that an earlier attempt has kept. */
    AUTO_UNDO_RECORD UndoRecord record = UNDO_RECORD_INIT;
    if (changes_count_chosen(out) > 0 &&
        undo_record_begin(&record, store, source, out, !choices.force, err) < 0)
        return with_context(err, "nothing was applied");
    applied_note(store->state, out);
    int result = apply_chosen(out, choices, record.folder, err);
    undo_record_end(&record, result == 0);
    return result;
}

json_t *op_apply(OperationCall *call, Error *err)
{
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    reserve_release(call->store->folder);
    if (apply(call, &changes, err) < 0 || conclude(call->store, err) < 0)
        return review_fail(call, &changes, err);
    return describe(call, &changes, err);
}

json_t *check_discard(OperationCall *call, Error *err)
{
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (call->words.count > 0 && store_is_locked(call->store, LOCK_KEEPER))
        return operation_done(review_scan(call, true, &changes, err));
    return review_source(call->store, &changes.arena, err) ? json_null() : NULL;
}

static int discard(const OperationCall *call, Error *err)
{
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (call->words.count == 0)
        return discard_all(call->store->folder, err);
    return recover_and_scan(call, &changes, err) < 0 ? -1 : discard_chosen(&changes, err);
}

json_t *op_discard(OperationCall *call, Error *err)
{
    reserve_release(call->store->folder);
    return operation_done(discard(call, err) < 0 ? -1 : conclude(call->store, err));
}
