/*
 * Copy-on-write: reviewing, applying and undoing changes. Include <hutch.h>, not this file.
 *
 * These take a workspace (see workspace.h), and none starts it. The changes of a hutch_run with
 * "cow", and any command's changes to held paths, are in the workspace that its result names under
 * "changes". docs/changes.md describes the JSON. `paths` is NULL for all changes, or ends with
 * NULL; each starts at the workdir or is an absolute one on the host. The error is "not_cow" for a
 * workspace of the wrong kind.
 */
#ifndef HUTCH_CHANGES_H
#define HUTCH_CHANGES_H

#include "hutch/workspace.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Reviewing. The workspace may be running. A private workdir is compared with the snapshot that was
 * last taken or restored, or else with an empty folder.
 */

#define HUTCH_DIFF_DISPLAY 1u /* for a screen: no binary data, control characters spelled out */
#define HUTCH_DIFF_COLOR 2u   /* the same, in colour */

/*
 * A patch that `git apply` takes, of at most 1 GiB. Unless `notes` is NULL, it gets lines of text
 * on what a patch cannot say, such as conflicts and empty folders; release it with hutch_free.
 */
char *hutch_diff(hutch_sandbox *sandbox, const char *const *paths, unsigned flags, char **notes,
                 hutch_error **error);
/* What `hutch diff --stat` and `hutch diff --json` print. */
char *hutch_diff_stat(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error);
char *hutch_diff_json(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error);

/* The next three end the workspace's processes, unless they refuse or have nothing to do. */

#define HUTCH_APPLY_GIT_CONFIG 1u     /* also held paths, such as git's hooks */
#define HUTCH_APPLY_FORCE 2u          /* also over what has changed on the host */
#define HUTCH_APPLY_DELETE_HISTORY 4u /* also what takes commits from a repository */

/*
 * Moves changes to the host, and gives what `hutch apply --json` prints. After the error "conflict"
 * hutch_diff_json says which they are. After any failure, calling it again goes on from there.
 */
char *hutch_apply(hutch_sandbox *sandbox, const char *const *paths, unsigned flags,
                  hutch_error **error);
int hutch_discard(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error);

/*
 * Puts back what the workspace's last apply replaced or deleted, and gives what `hutch undo --json`
 * prints. `flags` is 0 or HUTCH_APPLY_FORCE. The error is "conflict" if those files have changed
 * since, and "no_undo" if no apply is kept.
 */
char *hutch_undo(hutch_sandbox *sandbox, unsigned flags, hutch_error **error);
/* The same for a workspace that may be gone. With NULL, the last apply in the current folder. */
char *hutch_workspace_undo(const char *name, unsigned flags, hutch_error **error);

/* Snapshots, of a workdir that is copy-on-write or private. Only a restore ends processes. */

/* `flags` is 0 or HUTCH_REPLACE. */
int hutch_snapshot(hutch_sandbox *sandbox, const char *tag, unsigned flags, hutch_error **error);
/* Drops what has changed since. The error is "no_snapshot" if there is none with that tag. */
int hutch_restore(hutch_sandbox *sandbox, const char *tag, hutch_error **error);
int hutch_snapshot_delete(hutch_sandbox *sandbox, const char *tag, hutch_error **error);
/* An array of {"tag", "created"}, oldest first. */
char *hutch_snapshot_list(hutch_sandbox *sandbox, hutch_error **error);

/* Opens a new workspace with the same policy and files. A NULL name makes an unnamed one. */
hutch_sandbox *hutch_fork(hutch_sandbox *sandbox, const char *name, hutch_error **error);
/* The same, with the workdir of a snapshot. A NULL tag stands for the present one. */
hutch_sandbox *hutch_fork_snapshot(hutch_sandbox *sandbox, const char *tag, const char *name,
                                   hutch_error **error);

#ifdef __cplusplus
}
#endif

#endif
