/* The changes and snapshots of a workspace: changes/, with the workspace's record and locks. */
#pragma once

#include "changes/apply.h"
#include "changes/report.h"
#include "changes/snapshot.h"
#include "workspace/workspace.h"

/* The error is "not_cow" for a workspace that writes straight to a folder of the user's. */
int review_workdir(const Store *store, Arena *arena, Workdir *out, Error *err);
/* The host's folder. Here the error is "not_cow" for a private one too. */
const char *review_source(const Store *store, Arena *arena, Error *err);

/* With `paths` chosen. It takes no lock. */
int review_scan(const Store *store, const Strings *paths, Changes *out, Error *err);
/* Whether any of the paths asks for what is in a .git. */
bool paths_name_git(const Strings *paths);

/* Afterwards `out` has the applied changes chosen; after a conflict, those that were to be. */
int review_apply(const Store *store, const Strings *paths, ApplyOptions choices, Changes *out,
                 Error *err);
/* {"added", "modified", "deleted", "git", "held": [paths], "remaining"}, for such an `out`. */
json_t *review_applied_json(const Changes *applied, Error *err);
int review_discard(const Store *store, const Strings *paths, Error *err);

int review_snapshot(const Store *store, const char *tag, bool replace, Error *err);
int review_restore(const Store *store, const char *tag, Error *err);
int review_delete_snapshot(const Store *store, const char *tag, Error *err);
json_t *review_snapshots(const Store *store, Error *err);

/* A new workspace with the same record and files; an unnamed one if `name` is NULL. */
Store *review_fork(const Store *store, const char *name, Error *err);
