/*
 * Sandboxes that stay open between calls. Include <hutch.h>, not this file.
 *
 * Many threads may use one hutch_sandbox at once, and so may a forked child. The JSON that these
 * functions return is described in docs/workspaces.md.
 */
#ifndef HUTCH_WORKSPACE_H
#define HUTCH_WORKSPACE_H

#include "hutch/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hutch_request hutch_request;
typedef struct hutch_file hutch_file;

/* For skills, servers and snapshots. Without it, a name that is taken is the error "exists". */
#define HUTCH_REPLACE 4u

/* Opening and closing */

/*
 * Makes an unnamed workspace and starts it. It is removed when it is closed, when this process
 * ends, and when the start fails. A NULL policy is the default one.
 */
hutch_sandbox *hutch_open(const hutch_policy *policy, hutch_error **error);

#define HUTCH_CREATE 1u /* make it if there is none of that name */
#define HUTCH_UPDATE 2u /* replace the stored policy, and accept replaced mount sources */

/*
 * Opens a workspace without starting it: the first call does that. A NULL name makes an unnamed
 * one. A NULL policy stands for the stored one. Any other must equal it but for the set-up steps,
 * or the error is "exists".
 */
hutch_sandbox *hutch_workspace_open(const char *name, const hutch_policy *policy, unsigned flags,
                                    hutch_error **error);
/* Starts it now, without waiting. The progress notices are {"step"} and {"output"}. */
hutch_request *hutch_workspace_start(hutch_sandbox *sandbox, hutch_error **error);
/* A named workspace runs on. No other thread may still be using the handle. */
void hutch_close(hutch_sandbox *sandbox);

/* Managing */

/* NULL if it has none. */
const char *hutch_workspace_name(const hutch_sandbox *sandbox);
/* Its entry in the list of workspaces. It starts nothing. */
char *hutch_workspace_info(hutch_sandbox *sandbox, hutch_error **error);
/* What `hutch ls --json` prints. */
char *hutch_workspace_list(hutch_error **error);
/* What `hutch ps --json` prints: {"jobs", "processes"}. */
char *hutch_workspace_processes(hutch_sandbox *sandbox, hutch_error **error);
/* An array of what `hutch log --json` prints. */
char *hutch_workspace_log(hutch_sandbox *sandbox, hutch_error **error);
/*
 * Adds a "read", "write" or "publish" as `hutch allow` does: at once if it runs, and for every
 * later start until it is reset. The error is "unenforceable" if it must be stopped for that.
 */
int hutch_grant(hutch_sandbox *sandbox, const char *option, const char *value, hutch_error **error);
/* Ends every process, and keeps the files. The next call starts it again. */
int hutch_workspace_stop(hutch_sandbox *sandbox, hutch_error **error);
/* Stops it and makes it as it was when new. A workdir of the user's is not touched. */
int hutch_workspace_reset(hutch_sandbox *sandbox, hutch_error **error);
/* Stops it and deletes all that is its own, also if its record is damaged. */
int hutch_workspace_remove(const char *name, hutch_error **error);

/* Requests: work that a workspace does while the caller does something else. */

#define HUTCH_PROGRESS 1

/*
 * Gives 0 with the answer in `json`, HUTCH_PROGRESS with a notice in it, HUTCH_AGAIN or -1.
 * `json` may be NULL. One thread at a time may wait. A request that a stop has overtaken is made
 * again here, which can take as long as making it did, whatever the time-out.
 */
int hutch_request_wait(hutch_request *request, int timeout_ms, char **json, hutch_error **error);
/* Readable when a wait with a time-out of 0 has something to do. It never changes. */
int hutch_request_fd(const hutch_request *request);
/* For any thread, or a signal handler. An answer or an error still follows. */
void hutch_request_cancel(hutch_request *request);
/* Cancels it first if it still runs. */
void hutch_request_free(hutch_request *request);

/* Jobs: commands that run on without a caller. Their two streams go to one bounded log. */

/* Returns the job's number, which is positive. The command's descriptors are not used. */
int hutch_job_start(hutch_sandbox *sandbox, const hutch_command *command, hutch_error **error);
/* {"id", "command", "running", "result", ...}, once it has ended or the time-out has passed. */
char *hutch_job_wait(hutch_sandbox *sandbox, int job, int timeout_ms, hutch_error **error);
/*
 * Reads the log from `*offset`, and moves `*offset` past what was read. Returns how much that is,
 * 0 at the end of a job that has ended, or HUTCH_AGAIN. A log of more than 64 MiB has a gap before
 * its last 1 MiB. There the error is "output", and `*offset` moves past the gap.
 */
ssize_t hutch_job_read(hutch_sandbox *sandbox, int job, uint64_t *offset, void *data, size_t size,
                       int timeout_ms, hutch_error **error);
/* For a job started with hutch_command_keep_input_open. Returns what was taken, or HUTCH_AGAIN. */
ssize_t hutch_job_write(hutch_sandbox *sandbox, int job, const void *data, size_t size,
                        int timeout_ms, hutch_error **error);
int hutch_job_close_input(hutch_sandbox *sandbox, int job, hutch_error **error);
/* For a job with a "terminal". */
int hutch_job_resize(hutch_sandbox *sandbox, int job, int columns, int rows, hutch_error **error);
/* With 0, ends all that the job started and waits for that. Else signals its process group. */
int hutch_job_kill(hutch_sandbox *sandbox, int job, int signal, hutch_error **error);

/*
 * Files. Paths are as a command sees them, and relative ones start at the workdir. The work is done
 * inside the walls. The error is "file", and has an errno.
 */

/* Opens a regular file, to read from `offset` on. */
hutch_file *hutch_file_open(hutch_sandbox *sandbox, const char *path, uint64_t offset,
                            hutch_error **error);
/*
 * Begins a file, with any missing parents. It takes the place of the old one, whole, at
 * hutch_file_commit. A mode of -1 keeps the old file's, and gives a new one the usual.
 */
hutch_file *hutch_file_create(hutch_sandbox *sandbox, const char *path, int mode,
                              hutch_error **error);
/* Returns how much was read, and 0 at the end. */
ssize_t hutch_file_read(hutch_file *file, void *data, size_t size, hutch_error **error);
/* Writes all of it. */
int hutch_file_write(hutch_file *file, const void *data, size_t size, hutch_error **error);
int hutch_file_commit(hutch_file *file, hutch_error **error);
/* Drops what was written and not committed. */
void hutch_file_close(hutch_file *file);

#define HUTCH_NO_FOLLOW 1u /* describe a symbolic link, not what it leads to */
#define HUTCH_RECURSIVE 2u /* remove a folder with all that is in it */

/* {"name", "type", "size", "mode", "modified", "target"} */
char *hutch_file_stat(hutch_sandbox *sandbox, const char *path, unsigned flags,
                      hutch_error **error);
/* An array of the same, sorted by name. Links in the folder are not followed. */
char *hutch_file_list(hutch_sandbox *sandbox, const char *path, hutch_error **error);
/* Makes its parents too. One that exists is no error. */
int hutch_file_make_folder(hutch_sandbox *sandbox, const char *path, hutch_error **error);
int hutch_file_remove(hutch_sandbox *sandbox, const char *path, unsigned flags,
                      hutch_error **error);
/* Copy a file or a whole folder between the host and the sandbox, as `hutch cp` does. */
int hutch_copy_in(hutch_sandbox *sandbox, const char *host_path, const char *path,
                  hutch_error **error);
int hutch_copy_out(hutch_sandbox *sandbox, const char *path, const char *host_path,
                   hutch_error **error);

#ifdef __cplusplus
}
#endif

#endif
