/* hutch/changes.h. */
#include "hutch/changes.h"

#include "base/export.h"
#include "workspace/handle.h"
#include "workspace/review/review.h"
#include "workspace/review/undo.h"

/* What every call begins with, and the place for its Error. */
typedef struct {
    Store *store;
    Strings paths;
    Changes changes;
    Error err;
} Review;

#define REVIEW_INIT                                                                                \
    {                                                                                              \
        .changes = CHANGES_INIT                                                                    \
    }
#define AUTO_REVIEW CLEANUP(review_release)

static void review_release(Review *review)
{
    changes_free(&review->changes);
    vec_free(&review->paths);
    store_close(review->store);
}

static int begin(Review *review, const Sandbox *sandbox, const char *const *paths,
                 unsigned unknown_flags)
{
    if (check_flags(unknown_flags, 0, &review->err) < 0)
        return -1;
    /* A list that came out empty must not apply or discard everything. */
    if (paths && !*paths)
        return fail(&review->err, "usage", "the list of paths is empty; NULL stands for all");
    for (; paths && *paths; paths++)
        if (!vec_push(&review->paths, *paths))
            return fail_memory(&review->err);
    review->store = workspace_store(sandbox, &review->err);
    return review->store ? 0 : -1;
}

static int begin_scan(Review *review, const Sandbox *sandbox, const char *const *paths,
                      unsigned unknown_flags)
{
    if (begin(review, sandbox, paths, unknown_flags) < 0)
        return -1;
    return review_scan(review->store, &review->paths, &review->changes, &review->err);
}

static void *refuse(const Review *review, hutch_error **error)
{
    return export_pointer(NULL, &review->err, error);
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
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (begin_scan(&review, sandbox, paths, flags & ~(HUTCH_DIFF_DISPLAY | HUTCH_DIFF_COLOR)) < 0)
        return refuse(&review, error);
    Collected all = {.flags = flags};
    PatchRequest request = {flags ? PATCH_NO_BINARY : 0, paths_name_git(&review.paths), collect,
                            &all};
    AUTO_BUF Buf remarks = {0};
    int result = report_patch(&review.changes, &request, &remarks, &review.err);
    AUTO_BUF Buf text = all.text;
    AUTO_FREE char *patch =
        result < 0 ? refuse(&review, error) : export_text(&text, &review.err, error);
    if (!patch || (notes && !(*notes = export_text(&remarks, &review.err, error))))
        return NULL;
    return TAKE(patch);
}

char *hutch_diff_stat(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    AUTO_BUF Buf table = {0};
    if (begin_scan(&review, sandbox, paths, 0) < 0 ||
        report_stat(&review.changes, 0, paths_name_git(&review.paths), &table, &review.err) < 0)
        return refuse(&review, error);
    return export_text(&table, &review.err, error);
}

char *hutch_diff_json(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (begin_scan(&review, sandbox, paths, 0) < 0)
        return refuse(&review, error);
    return export_json(report_json(&review.changes, &review.err), &review.err, error);
}

char *hutch_apply(hutch_sandbox *sandbox, const char *const *paths, unsigned flags,
                  hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    ApplyOptions choices = {(flags & HUTCH_APPLY_GIT_CONFIG ? HELD_CODE : 0) |
                                (flags & HUTCH_APPLY_DELETE_HISTORY ? HELD_HISTORY : 0),
                            .force = flags & HUTCH_APPLY_FORCE};
    unsigned known = HUTCH_APPLY_GIT_CONFIG | HUTCH_APPLY_FORCE | HUTCH_APPLY_DELETE_HISTORY;
    if (begin(&review, sandbox, paths, flags & ~known) < 0 ||
        review_apply(review.store, &review.paths, choices, &review.changes, &review.err) < 0)
        return refuse(&review, error);
    return export_json(review_applied_json(&review.changes, &review.err), &review.err, error);
}

static char *undo(Review *review, UndoQuery query, unsigned flags, hutch_error **error)
{
    if (check_flags(flags, HUTCH_APPLY_FORCE, &review->err) < 0)
        return refuse(review, error);
    return export_json(review_undo(query, flags, &review->changes, &review->err), &review->err,
                       error);
}

/* By the handle's name, since a kept run is gone once it has been applied. */
char *hutch_undo(hutch_sandbox *sandbox, unsigned flags, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    const Handle *handle = handle_of(sandbox, &review.err);
    return handle ? undo(&review, (UndoQuery){handle->state, handle->name}, flags, error)
                  : refuse(&review, error);
}

char *hutch_workspace_undo(const char *name, unsigned flags, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (name && store_check_name(name, &review.err) < 0)
        return refuse(&review, error);
    return undo(&review, (UndoQuery){.name = name}, flags, error);
}

int hutch_discard(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (begin(&review, sandbox, paths, 0) < 0 ||
        review_discard(review.store, &review.paths, &review.err) < 0)
        return error_export(&review.err, error);
    return 0;
}

int hutch_snapshot(hutch_sandbox *sandbox, const char *tag, unsigned flags, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (begin(&review, sandbox, NULL, flags & ~HUTCH_REPLACE) < 0 ||
        review_snapshot(review.store, tag ?: "", flags & HUTCH_REPLACE, &review.err) < 0)
        return error_export(&review.err, error);
    return 0;
}

int hutch_restore(hutch_sandbox *sandbox, const char *tag, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (begin(&review, sandbox, NULL, 0) < 0 ||
        review_restore(review.store, tag ?: "", &review.err) < 0)
        return error_export(&review.err, error);
    return 0;
}

int hutch_snapshot_delete(hutch_sandbox *sandbox, const char *tag, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (begin(&review, sandbox, NULL, 0) < 0 ||
        review_delete_snapshot(review.store, tag ?: "", &review.err) < 0)
        return error_export(&review.err, error);
    return 0;
}

char *hutch_snapshot_list(hutch_sandbox *sandbox, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (begin(&review, sandbox, NULL, 0) < 0)
        return refuse(&review, error);
    return export_json(review_snapshots(review.store, &review.err), &review.err, error);
}

hutch_sandbox *hutch_fork(hutch_sandbox *sandbox, const char *name, hutch_error **error)
{
    AUTO_REVIEW Review review = REVIEW_INIT;
    if (begin(&review, sandbox, NULL, 0) < 0)
        return refuse(&review, error);
    AUTO_STORE Store *fork = review_fork(review.store, name, &review.err);
    const Handle *original = fork ? handle_of(sandbox, &review.err) : NULL;
    return (original ? handle_attach(fork, &original->credentials, &review.err) : NULL)
               ?: refuse(&review, error);
}
