/*
 * Workspaces as their clients see them: a Sandbox that is attached through a keeper.
 * Close one with sandbox_close.
 */
#pragma once

#include "hutch/workspace.h"
#include "sandbox/sandbox.h"
#include "workspace/store.h"

/* For a named one. */
#define DEFAULT_STOP_AFTER_US (UINT64_C(3600) * 1000 * 1000)

/* As hutch_workspace_open: it starts nothing. */
Sandbox *workspace_open(const char *name, const Policy *policy, unsigned flags, Error *err);
/* Whether the workspace exists, and an update with this policy would at most add to its own. */
bool workspace_keeps_policy(const char *name, const Policy *policy);
/* An unnamed one, which is kept under `kept_name` if it holds files at its end; see keep.h. */
Sandbox *workspace_open_for_model(const Policy *policy, char kept_name[STORE_MAX_NAME + 1],
                                  Error *err);
/* The caller closes it. The error is "usage" if this Sandbox is no workspace. */
Store *workspace_store(const Sandbox *sandbox, Error *err);

/* A copy. --cow is about files that exist, so it gets the workdir that `hutch run` would. */
Policy *policy_with_cow_workdir(const Policy *policy, Error *err);

/*
 * Checks the policy, and gives a draft with its record and folders, for store_publish.
 * `program` is as in PlanContext.
 */
Store *workspace_draft(const Policy *policy, const char *program, Error *err);

/*
 * Ends the keeper and everything inside, and returns LOCK_GATE. Until store_unlock, the files are
 * the caller's alone and other clients wait; a call of the caller's own would wait for ever.
 */
int workspace_halt(const Store *store, Error *err);

int workspace_stop(const Store *store, Error *err);
int workspace_remove(const Store *store, Error *err);

/* One entry of `hutch ls --json`. A damaged record gives an entry that says so. */
json_t *workspace_describe(const Store *store);
/* A new workspace with the same record and files; an unnamed one if `name` is NULL. */
Store *workspace_fork(const Store *store, const char *tag, const char *name, Error *err);
