/* The operations on snapshots, and forks. */
#include "changes/overlays.h"
#include "changes/snapshot_files.h"
#include "workspace/columns.h"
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

json_t *check_new_snapshot(OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(call->store, &arena, &workdir, err) == 0 &&
        snapshot_can_take(&workdir, operation_word(call), operation_flag(call, "replace"), err) ==
            0)
        return json_null();
    if (call->is_command && same(err->code, "exists"))
        with_fix(err, "choose another tag, or add --replace");
    return NULL;
}

json_t *check_snapshot(OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(call->store, &arena, &workdir, err) == 0 &&
        snapshot_can_restore(&workdir, operation_word(call), err) == 0)
        return json_null();
    if (call->is_command && same(err->code, "no_snapshot"))
        with_fix(err, "`hutch snapshot NAME` lists them");
    return NULL;
}

/* Also puts the stored changes in order, if a keeper or an apply was killed. */
static int open_workdir(const Store *store, Arena *arena, Workdir *out, Error *err)
{
    return review_workdir(store, arena, out, err) < 0 ? -1 : overlays_recover(store->folder, err);
}

json_t *op_take_snapshot(OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (open_workdir(call->store, &arena, &workdir, err) < 0 ||
        (workdir.private && !store_make_folder(call->store, STORE_WORK, &arena, err)))
        return NULL;
    return operation_done(
        snapshot_take(&workdir, operation_word(call), operation_flag(call, "replace"), err));
}

static json_t *act_on_snapshot(const OperationCall *call,
                               int (*act)(const Workdir *, const char *, Error *), Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    return open_workdir(call->store, &arena, &workdir, err) < 0
               ? NULL
               : operation_done(act(&workdir, operation_word(call), err));
}

json_t *op_restore(OperationCall *call, Error *err)
{
    return act_on_snapshot(call, snapshot_restore, err);
}

json_t *op_delete_snapshot(OperationCall *call, Error *err)
{
    return act_on_snapshot(call, snapshot_delete, err);
}

/* Whatever else a fork's sandbox can write to belongs to the user, or is only a cache. */
static const char *const forked_folders[] = {STORE_HOME, STORE_PACKAGES};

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

json_t *check_fork(OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (call->words.count && check_name_is_free(call->store, operation_word(call), err) < 0)
        return NULL;
    return operation_done(review_workdir(call->store, &arena, &workdir, err));
}

/* Answers with the name in the store, which an unnamed fork has too. */
json_t *op_fork(OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (open_workdir(call->store, &arena, &workdir, err) < 0)
        return NULL;
    AUTO_STORE Store *draft = store_draft(call->store->state, err);
    if (!draft || fill_fork(call->store, &workdir, draft, err) < 0 ||
        store_publish(draft, call->words.count ? operation_word(call) : NULL, err) < 0)
        return NULL;
    return json_string(draft->name);
}
