/* hutch/changes.h. */
#include "hutch/changes.h"

#include "base/export.h"
#include "review/review.h"
#include "workspace/handle.h"

/* What every call begins with, and the place for its Error. */
typedef struct {
    Store *store;
    Strings paths;
    Changes changes;
    Error err;
} Call;

#define CALL_INIT                                                                                  \
    {                                                                                              \
        .changes = CHANGES_INIT                                                                    \
    }
#define AUTO_CALL CLEANUP(call_free)

static void call_free(Call *call)
{
    changes_free(&call->changes);
    vec_free(&call->paths);
    store_close(call->store);
}

static int begin(Call *call, const Sandbox *sandbox, const char *const *paths,
                 unsigned unknown_flags)
{
    if (check_flags(unknown_flags, 0, &call->err) < 0)
        return -1;
    /* A list that came out empty must not apply or discard everything. */
    if (paths && !*paths)
        return fail(&call->err, "usage", "the list of paths is empty; NULL stands for all");
    for (; paths && *paths; paths++)
        if (!vec_push(&call->paths, *paths))
            return fail_memory(&call->err);
    call->store = workspace_store(sandbox, &call->err);
    return call->store ? 0 : -1;
}

static int begin_scan(Call *call, const Sandbox *sandbox, const char *const *paths,
                      unsigned unknown_flags)
{
    if (begin(call, sandbox, paths, unknown_flags) < 0)
        return -1;
    return review_scan(call->store, &call->paths, &call->changes, &call->err);
}

static void *refuse(const Call *call, hutch_error **error)
{
    return export_pointer(NULL, &call->err, error);
}

typedef struct {
    Buf text;
    unsigned flags;
} Collected;

static int collect(void *context, const Buf *patch, Error *err)
{
    Collected *all = context;
    if (all->text.size + patch->size > GIB) {
        fail(err, "too_large", "the patch has more than 1 GiB");
        return with_fix(err, "ask for fewer paths");
    }
    if (all->flags)
        patch_add_displayed(&all->text, patch, all->flags & HUTCH_DIFF_COLOR);
    else
        buf_add(&all->text, buf_text(patch), patch->size);
    return 0;
}

char *hutch_diff(hutch_sandbox *sandbox, const char *const *paths, unsigned flags, char **notes,
                 hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    if (begin_scan(&call, sandbox, paths, flags & ~(HUTCH_DIFF_DISPLAY | HUTCH_DIFF_COLOR)) < 0)
        return refuse(&call, error);
    Collected all = {.flags = flags};
    PatchRequest request = {flags ? PATCH_NO_BINARY : 0, paths_name_git(&call.paths), collect,
                            &all};
    AUTO_BUF Buf remarks = {0};
    int result = report_patch(&call.changes, &request, &remarks, &call.err);
    AUTO_BUF Buf text = all.text;
    AUTO_FREE char *patch =
        result < 0 ? refuse(&call, error) : export_text(&text, &call.err, error);
    if (!patch || (notes && !(*notes = export_text(&remarks, &call.err, error))))
        return NULL;
    return TAKE(patch);
}

char *hutch_diff_stat(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    AUTO_BUF Buf table = {0};
    if (begin_scan(&call, sandbox, paths, 0) < 0 ||
        report_stat(&call.changes, 0, paths_name_git(&call.paths), &table, &call.err) < 0)
        return refuse(&call, error);
    return export_text(&table, &call.err, error);
}

char *hutch_diff_json(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    if (begin_scan(&call, sandbox, paths, 0) < 0)
        return refuse(&call, error);
    return export_json(report_json(&call.changes, &call.err), &call.err, error);
}

char *hutch_apply(hutch_sandbox *sandbox, const char *const *paths, unsigned flags,
                  hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    ApplyOptions choices = {.git_config = flags & HUTCH_APPLY_GIT_CONFIG,
                            .force = flags & HUTCH_APPLY_FORCE};
    if (begin(&call, sandbox, paths, flags & ~(HUTCH_APPLY_GIT_CONFIG | HUTCH_APPLY_FORCE)) < 0 ||
        review_apply(call.store, &call.paths, choices, &call.changes, &call.err) < 0)
        return refuse(&call, error);
    return export_json(review_applied_json(&call.changes, &call.err), &call.err, error);
}

int hutch_discard(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    if (begin(&call, sandbox, paths, 0) < 0 ||
        review_discard(call.store, &call.paths, &call.err) < 0)
        return error_export(&call.err, error);
    return 0;
}

int hutch_snapshot(hutch_sandbox *sandbox, const char *tag, unsigned flags, hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    if (begin(&call, sandbox, NULL, flags & ~HUTCH_REPLACE) < 0 ||
        review_snapshot(call.store, tag ?: "", flags & HUTCH_REPLACE, &call.err) < 0)
        return error_export(&call.err, error);
    return 0;
}

int hutch_restore(hutch_sandbox *sandbox, const char *tag, hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    if (begin(&call, sandbox, NULL, 0) < 0 || review_restore(call.store, tag ?: "", &call.err) < 0)
        return error_export(&call.err, error);
    return 0;
}

int hutch_snapshot_delete(hutch_sandbox *sandbox, const char *tag, hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    if (begin(&call, sandbox, NULL, 0) < 0 ||
        review_delete_snapshot(call.store, tag ?: "", &call.err) < 0)
        return error_export(&call.err, error);
    return 0;
}

char *hutch_snapshot_list(hutch_sandbox *sandbox, hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    if (begin(&call, sandbox, NULL, 0) < 0)
        return refuse(&call, error);
    return export_json(review_snapshots(call.store, &call.err), &call.err, error);
}

hutch_sandbox *hutch_fork(hutch_sandbox *sandbox, const char *name, hutch_error **error)
{
    AUTO_CALL Call call = CALL_INIT;
    if (begin(&call, sandbox, NULL, 0) < 0)
        return refuse(&call, error);
    AUTO_STORE Store *fork = review_fork(call.store, name, &call.err);
    const Handle *original = fork ? handle_of(sandbox, &call.err) : NULL;
    return (original ? handle_attach(fork, &original->credentials, &call.err) : NULL)
               ?: refuse(&call, error);
}
