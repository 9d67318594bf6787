/* The changes and snapshots of a workspace: changes/, with the workspace's record and locks. */
#pragma once

#include "changes/apply.h"
#include "changes/report.h"
#include "changes/snapshot.h"
#include "workspace/operation.h"

/* The error is "not_cow" for a workspace that writes straight to a folder of the user's. */
int review_workdir(const Store *store, Arena *arena, Workdir *out, Error *err);
/* The host's folder. Here the error is "not_cow" for a private one too. */
const char *review_source(const Store *store, Arena *arena, Error *err);

/* With the call's paths chosen, as changes_choose does. It takes no lock. */
int review_scan(const OperationCall *call, bool strict, Changes *out, Error *err);
/* What `diff` shows, which a private workdir has too. `since` is a snapshot's tag, or NULL. */
int review_scan_for_diff(const Store *store, const char *since, Changes *out, Error *err);
/* Whether any of the paths asks for what is in a .git. */
bool paths_name_git(const Strings *paths);
/* After a conflict it names them all, since an Error has room for only a few. Returns NULL. */
json_t *review_fail(const OperationCall *call, const Changes *changes, const Error *err);

json_t *review_snapshots(const Store *store, Error *err);
