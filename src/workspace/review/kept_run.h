/*
 * The workspace that keeps the changes of one `hutch run --cow`.
 *
 * It is a draft until the sandbox first writes, so a kill leaves neither an empty workspace behind
 * nor any work lost. It goes away again once all its changes are applied or discarded.
 */
#pragma once

#include "changes/overlays.h"
#include "sandbox/result.h"
#include "workspace/store.h"

typedef struct KeptRun KeptRun;

/* Call it before compiling: a Plan can hide the state folder only if that exists. */
void kept_run_make_state_folder(void);

KeptRun *kept_run_new(const Plan *plan, const char *program, Error *err);
/*
 * A kept run for the held paths of a sandbox that wrote straight to `source`, a path without links.
 * The caller fills the folder `*files` as an overlay's layer, closes it, and calls kept_run_finish.
 * A host file that changed after `since` is in conflict; with 0, none is.
 */
KeptRun *kept_run_for_held(const char *source, Time since, int *files, Error *err);
const Keeping *kept_run_keeping(const KeptRun *run);
/* After overlays_finish. Keeps the workspace if it has changes, tells `result` unless that is NULL,
 * and frees. */
void kept_run_finish(KeptRun *run, Result *result);

/* One that has its name already, and no changes until the caller puts some in its store. */
KeptRun *kept_run_for_undo(const char *state, const char *source, Error *err);
const Store *kept_run_store(const KeptRun *run);
/* For that kind. Keeps the workspace if it has changes, and frees. */
void kept_run_close(KeptRun *run);

/* The name of the only one from kept_run_for_held; NULL if there is none, or several. */
const char *kept_run_find_held(Arena *arena);
bool store_is_kept_run(const Store *store);
/* Fails while the command still runs; workspace_halt would wait for its end. */
int kept_run_check_ended(const Store *store, Error *err);
