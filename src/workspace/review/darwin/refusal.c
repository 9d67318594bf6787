/* The library has the same functions on macOS, and those for changes say why they cannot work. */
#include "changes/darwin/refusal.h"

#include "hutch/changes.h"
#include "workspace/review/kept_run.h"
#include "workspace/review/review.h"
#include "workspace/review/undo.h"

void kept_run_make_state_folder(void)
{
}

KeptRun *kept_run_new(const Plan *plan UNUSED, const char *program UNUSED, Error *err)
{
    refuse_changes("--cow", err);
    return NULL;
}

KeptRun *kept_run_for_held(const char *source UNUSED, Time since UNUSED, int *files UNUSED,
                           Error *err)
{
    refuse_changes("keeping changes for review", err);
    return NULL;
}

const Keeping *kept_run_keeping(const KeptRun *run UNUSED)
{
    return NULL;
}

void kept_run_finish(KeptRun *run UNUSED, Result *result UNUSED)
{
}

const char *review_source(const Store *store UNUSED, Arena *arena UNUSED, Error *err)
{
    refuse_changes("--cow", err);
    return NULL;
}

int review_scan(const Store *store UNUSED, const Strings *paths UNUSED, Changes *out UNUSED,
                Error *err)
{
    return refuse_changes("a list of changes", err);
}

int review_apply(const Store *store UNUSED, const Strings *paths UNUSED,
                 ApplyOptions choices UNUSED, Changes *out UNUSED, Error *err)
{
    return refuse_changes("applying changes", err);
}

json_t *review_applied_json(const Changes *applied UNUSED, Error *err)
{
    refuse_changes("applying changes", err);
    return NULL;
}

json_t *review_undo(UndoQuery query UNUSED, bool force UNUSED, Changes *out UNUSED, Error *err)
{
    refuse_changes("undoing an apply", err);
    return NULL;
}

int review_discard(const Store *store UNUSED, const Strings *paths UNUSED, Error *err)
{
    return refuse_changes("discarding changes", err);
}

int review_snapshot(const Store *store UNUSED, const char *tag UNUSED, bool replace UNUSED,
                    Error *err)
{
    return refuse_changes("a snapshot", err);
}

int review_restore(const Store *store UNUSED, const char *tag UNUSED, Error *err)
{
    return refuse_changes("a snapshot", err);
}

int review_delete_snapshot(const Store *store UNUSED, const char *tag UNUSED, Error *err)
{
    return refuse_changes("a snapshot", err);
}

Store *review_fork(const Store *store UNUSED, const char *name UNUSED, Error *err)
{
    refuse_changes("a fork", err);
    return NULL;
}

bool paths_name_git(const Strings *paths UNUSED)
{
    return false;
}

json_t *review_snapshots(const Store *store UNUSED, Error *err)
{
    refuse_changes("a snapshot", err);
    return NULL;
}

static int refuse(const char *function, hutch_error **error)
{
    Error err;
    refuse_changes(function, &err);
    return error_export(&err, error);
}

char *hutch_diff(hutch_sandbox *sandbox UNUSED, const char *const *paths UNUSED,
                 unsigned flags UNUSED, char **notes UNUSED, hutch_error **error)
{
    refuse(__func__, error);
    return NULL;
}

char *hutch_diff_stat(hutch_sandbox *sandbox UNUSED, const char *const *paths UNUSED,
                      hutch_error **error)
{
    refuse(__func__, error);
    return NULL;
}

char *hutch_diff_json(hutch_sandbox *sandbox UNUSED, const char *const *paths UNUSED,
                      hutch_error **error)
{
    refuse(__func__, error);
    return NULL;
}

char *hutch_apply(hutch_sandbox *sandbox UNUSED, const char *const *paths UNUSED,
                  unsigned flags UNUSED, hutch_error **error)
{
    refuse(__func__, error);
    return NULL;
}

char *hutch_undo(hutch_sandbox *sandbox UNUSED, unsigned flags UNUSED, hutch_error **error)
{
    refuse(__func__, error);
    return NULL;
}

char *hutch_workspace_undo(const char *name UNUSED, unsigned flags UNUSED, hutch_error **error)
{
    refuse(__func__, error);
    return NULL;
}

int hutch_discard(hutch_sandbox *sandbox UNUSED, const char *const *paths UNUSED,
                  hutch_error **error)
{
    return refuse(__func__, error);
}

int hutch_snapshot(hutch_sandbox *sandbox UNUSED, const char *tag UNUSED, unsigned flags UNUSED,
                   hutch_error **error)
{
    return refuse(__func__, error);
}

int hutch_restore(hutch_sandbox *sandbox UNUSED, const char *tag UNUSED, hutch_error **error)
{
    return refuse(__func__, error);
}

int hutch_snapshot_delete(hutch_sandbox *sandbox UNUSED, const char *tag UNUSED,
                          hutch_error **error)
{
    return refuse(__func__, error);
}

char *hutch_snapshot_list(hutch_sandbox *sandbox UNUSED, hutch_error **error)
{
    refuse(__func__, error);
    return NULL;
}

hutch_sandbox *hutch_fork(hutch_sandbox *sandbox UNUSED, const char *name UNUSED,
                          hutch_error **error)
{
    refuse(__func__, error);
    return NULL;
}
