/* The operations on snapshots, and forks. */
#include "changes/image_root.h"
#include "changes/snapshot_files.h"
#include "policy/image/record.h"
#include "workspace/columns.h"
#include "workspace/review/pause.h"
#include "workspace/review/review.h"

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
    return check_memory(failed ? NULL : TAKE(list), err);
}

json_t *op_list_snapshots(OperationCall *call, Error *err)
{
    return review_snapshots(call->store, err);
}

void show_snapshots(const json_t *list, Buf *out)
{
    size_t index;
    const json_t *one;
    json_array_foreach (list, index, one)
        buf_printf(out, "%s  %s\n", time_at(one, "created", true).text, json_get_text(one, "tag"));
}

json_t *op_snapshot(OperationCall *call, Error *err)
{
    bool delete = operation_flag(call, "delete");
    if ((size_t) delete + operation_flag(call, "replace") > call->words.count)
        return operation_done(
            fail(err, "usage", "--replace and --delete need a TAG, and exclude each other"));
    const char *job = !call->words.count ? "snapshot.list"
                      : delete           ? "snapshot.delete"
                                         : "snapshot.take";
    return operation_run(job, call, err);
}

static int check_new_tag(const OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(call->store, &arena, &workdir, err) == 0 &&
        snapshot_can_take(&workdir, operation_word(call), operation_flag(call, "replace"), err) ==
            0)
        return 0;
    if (call->is_command && same(err->code, "exists"))
        with_fix(err, "choose another tag, or add --replace");
    return -1;
}

/* Without a tag, it checks only that the workspace can have snapshots. */
static int check_tag(const OperationCall *call, const char *tag, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(call->store, &arena, &workdir, err) == 0 &&
        (!tag || snapshot_can_restore(&workdir, tag, err) == 0))
        return 0;
    if (call->is_command && same(err->code, "no_snapshot"))
        with_fix(err, "`hutch snapshot NAME` lists them");
    return -1;
}

/* The keeper may hold variables for a snapshot that is gone. It needs the locks for its own ends.
 */
static void release_and_prune(Paused *paused, const Store *store)
{
    Error ignored;
    paused_close(paused);
    json_decref(ask_running_keeper(store, REQUEST_PRUNE, NULL, NULL, &ignored));
}

json_t *op_take_snapshot(OperationCall *call, Error *err)
{
    const char *tag = operation_word(call);
    bool replace = operation_flag(call, "replace");
    AUTO_PAUSED Paused paused = PAUSED_INIT;
    if (check_new_tag(call, err) < 0 || paused_open(&paused, call->store, tag, err) < 0 ||
        (paused.workdir.private && !store_make_folder(call->store, STORE_WORK, &paused.arena, err)))
        return NULL;
    int status = snapshot_take(&paused.workdir, tag, replace, err);
    if (status < 0 || replace)
        release_and_prune(&paused, call->store);
    return operation_done(status);
}

json_t *op_restore(OperationCall *call, Error *err)
{
    const char *tag = operation_word(call);
    if (check_tag(call, tag, err) < 0)
        return NULL;
    bool has_variables = store_is_locked(call->store, LOCK_READY) &&
                         *snapshot_checkpoint(call->store->folder, tag).text;
    AUTO_JSON json_t *in_place =
        has_variables ? ask_running_keeper(call->store, REQUEST_RESTORE, tag, NULL, err)
                      : json_false();
    if (json_is_true(in_place))
        return json_null();
    /* Whatever else ails a keeper, stopping it helps. */
    return !in_place && is_out_of_room(err) ? NULL : operation_run("restore.stopped", call, err);
}

json_t *op_restore_stopped(OperationCall *call, Error *err)
{
    return operation_done(restore_stopped(call->store, operation_word(call), err));
}

json_t *op_delete_snapshot(OperationCall *call, Error *err)
{
    AUTO_PAUSED Paused locked = PAUSED_INIT;
    if (check_tag(call, operation_word(call), err) < 0 ||
        paused_open_locks(&locked, call->store, err) < 0 ||
        snapshot_delete(&locked.workdir, operation_word(call), err) < 0)
        return NULL;
    release_and_prune(&locked, call->store);
    return json_null();
}

/* Whatever else a fork's sandbox can write to belongs to the user, or is only a cache. */
static const char *const forked_folders[] = {STORE_HOME, STORE_PACKAGES};

static int fill_fork(const Store *store, const char *tag, const Store *draft, Error *err)
{
    AUTO_PAUSED Paused paused = PAUSED_INIT;
    AUTO_JSON json_t *record =
        paused_open(&paused, store, NULL, err) < 0 ? NULL : record_read(store, err);
    if (!record)
        return -1;
    if (json_object_set_new(record, "created", json_integer(time_spec(time_now()).tv_sec)) < 0)
        return fail_memory(err);
    for (size_t i = 0; i < COUNT(forked_folders); i++)
        if (copy_store_folder(store->folder, draft->folder, forked_folders[i], err) < 0)
            return -1;
    if (store_has_image(store->folder) &&
        linkat(store->folder, IMAGE_PINNED, draft->folder, IMAGE_PINNED, 0) < 0)
        return fail_errno(err, "give the fork its image");
    return snapshot_fork(&paused.workdir, tag, draft->folder, err) < 0
               ? -1
               : record_write(draft, record, err);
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

/* Answers with the name in the store, which an unnamed fork has too. */
json_t *op_fork(OperationCall *call, Error *err)
{
    const char *name = call->words.count ? operation_word(call) : NULL;
    const char *tag = operation_value(call, "from");
    if ((name && check_name_is_free(call->store, name, err) < 0) || check_tag(call, tag, err) < 0)
        return NULL;
    AUTO_STORE Store *draft = store_draft(call->store->state, err);
    if (!draft || fill_fork(call->store, tag, draft, err) < 0 ||
        store_publish(draft, name, err) < 0)
        return NULL;
    return json_string(draft->name);
}
