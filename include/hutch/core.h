/*
 * Policies, commands, processes and results. Include <hutch.h>, not this file.
 *
 * A function that can fail returns -1 or NULL, and then stores an error in its last argument
 * unless that is NULL; release it with hutch_error_free.
 * Strings are bytes, and need not be UTF-8. A `char *` result is the caller's, to release with
 * hutch_free; a `const char *` lives as long as the object that it came from.
 * Every function that frees or closes takes NULL. A time-out of -1 waits without end. A flag that
 * a function does not know is the error "usage".
 *
 * The library never exits, prints, installs a signal handler or forks its caller.
 */
#ifndef HUTCH_CORE_H
#define HUTCH_CORE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hutch_error hutch_error;
typedef struct hutch_policy hutch_policy;
typedef struct hutch_command hutch_command;
typedef struct hutch_sandbox hutch_sandbox;
typedef struct hutch_process hutch_process;
typedef struct hutch_result hutch_result;

const char *hutch_version(void);
void hutch_free(void *memory);

/* Errors */

/* A stable word, such as "policy" or "user_namespace". */
const char *hutch_error_code(const hutch_error *error);
const char *hutch_error_message(const hutch_error *error);
/* The way out, or NULL. */
const char *hutch_error_fix(const hutch_error *error);
/* The errno behind it, or 0. */
int hutch_error_errno(const hutch_error *error);
void hutch_error_free(hutch_error *error);

/* Policies. Many threads may use one that nobody changes. */

hutch_policy *hutch_policy_new(void);
void hutch_policy_free(hutch_policy *policy);
/*
 * Gives an option a value, spelled as on the command line: ("memory", "2G"). An option that can be
 * repeated gains a value. A switch takes "true", "false" or NULL for true.
 */
int hutch_policy_set(hutch_policy *policy, const char *name, const char *value,
                     hutch_error **error);
/* For "mount" and "mount_rw". */
int hutch_policy_set_pair(hutch_policy *policy, const char *name, const char *source,
                          const char *target, hutch_error **error);
/* Adds a JSON object in the policy file's format. Relative paths start at the current folder. */
int hutch_policy_add_json(hutch_policy *policy, const char *json, hutch_error **error);
int hutch_policy_add_file(hutch_policy *policy, const char *path, hutch_error **error);
/* The JSON Schema of a policy file. */
char *hutch_policy_schema(void);

/*
 * What `hutch explain --format json` prints: the whole plan, or the verdict on each path or host
 * in `subjects`, which is NULL or ends with NULL.
 */
char *hutch_explain(const hutch_policy *policy, const char *const *subjects, hutch_error **error);
/* What `hutch doctor --json` prints. It makes a real launch once, and remembers the answer. */
char *hutch_probe(hutch_error **error);

/* Commands. One can be run many times, and by many threads while nobody changes it. */

typedef enum {
    HUTCH_STDIN = 0,
    HUTCH_STDOUT = 1,
    HUTCH_STDERR = 2,
} hutch_stream;

/* Copies `argv`, which ends with NULL. At first the input is empty and the output captured. */
hutch_command *hutch_command_new(const char *const *argv);
void hutch_command_free(hutch_command *command);
/*
 * Sets "cwd" (a path inside), or an option for this command alone: "env", "unset_env",
 * "merge_stderr", "allow_clipboard", "timeout", "idle_timeout", "cpu_time", "memory", "processes",
 * "file_size", "open_files" or "max_output".
 *
 * "terminal", as "true" or a size such as "80x24", makes its three streams one pty. The output is
 * read as HUTCH_STDOUT, the input is typed, and the end of the input is a Ctrl-D.
 */
int hutch_command_set(hutch_command *command, const char *name, const char *value,
                      hutch_error **error);
/* The whole input, which is copied. */
int hutch_command_set_input(hutch_command *command, const void *data, size_t size,
                            hutch_error **error);
/* The input comes from hutch_process_write. */
void hutch_command_keep_input_open(hutch_command *command);
/* Connects a stream to a descriptor, which stays the caller's and must outlive the process. */
void hutch_command_use_fd(hutch_command *command, hutch_stream stream, int fd);

/* Running. These two give a result whatever goes wrong, and NULL only when memory runs out. */

/* Runs one command in a fresh sandbox. A NULL policy is the default one. */
hutch_result *hutch_run(const hutch_policy *policy, const hutch_command *command);
/* Runs one command in an open sandbox (see workspace.h). Many threads may do so at once. */
hutch_result *hutch_exec(hutch_sandbox *sandbox, const hutch_command *command);

/*
 * Processes: the same, without waiting. One thread at a time may read or wait, and one other may
 * write. Any thread, or a signal handler, may cancel or signal. A program that cannot be executed
 * still gives a process, whose result says "not_started".
 */

hutch_process *hutch_spawn(const hutch_policy *policy, const hutch_command *command,
                           hutch_error **error);
hutch_process *hutch_start(hutch_sandbox *sandbox, const hutch_command *command,
                           hutch_error **error);

#define HUTCH_AGAIN (-2) /* the time-out passed, or a signal handler ran */

/* Returns how much was taken, or HUTCH_AGAIN. The error is EPIPE once nothing reads the input. */
ssize_t hutch_process_write(hutch_process *process, const void *data, size_t size, int timeout_ms,
                            hutch_error **error);
void hutch_process_close_input(hutch_process *process);
/*
 * The next piece of output and which stream it is from, 0 once the command has ended, or
 * HUTCH_AGAIN. What is read here is in the result too, as far as "max_output" allows. Output
 * past its default which was not read here gives the result the error "output". A "max_output"
 * that you have set cuts without an error.
 */
ssize_t hutch_process_read(hutch_process *process, hutch_stream *stream, void *data, size_t size,
                           int timeout_ms);
/* The result once the command has ended; it lives as long as the process. NULL means "not yet". */
const hutch_result *hutch_process_wait(hutch_process *process, int timeout_ms);
/*
 * Moves a stream out of that result, into room for the size that hutch_result_output gives. It
 * frees as it copies, so large output is never in memory twice. Does nothing before the command has
 * ended.
 */
void hutch_process_move_output(hutch_process *process, hutch_stream stream, void *data);
/* Becomes readable when a read or wait with a time-out of 0 has something to do. */
int hutch_process_fd(hutch_process *process, hutch_error **error);
/* Becomes writable when hutch_process_write can take more; -1 once the input is closed. */
int hutch_process_input_fd(hutch_process *process);
/* For a command with a "terminal". Any thread may call it. */
int hutch_process_resize(hutch_process *process, int columns, int rows, hutch_error **error);
/* Sends a signal to the command's process group. */
void hutch_process_signal(hutch_process *process, int signal);
/* Sends TERM and then KILL to everything that the command started. */
void hutch_process_cancel(hutch_process *process);
/* Kills the command first if it still runs. */
void hutch_process_free(hutch_process *process);

/* Results */

/* "exited", "signaled", "timeout", "limit", "cancelled", "not_started" or "refused". */
const char *hutch_result_status(const hutch_result *result);
/* -1 unless the command exited. */
int hutch_result_exit_code(const hutch_result *result);
/* 0 unless a signal ended it. */
int hutch_result_signal(const hutch_result *result);
/* The option that struck, or NULL. */
const char *hutch_result_limit(const hutch_result *result);
/* The status with which the `hutch` command would exit. */
int hutch_result_shell_status(const hutch_result *result);
/* The captured bytes, followed by a NUL. `size` may be NULL. */
const char *hutch_result_output(const hutch_result *result, hutch_stream stream, size_t *size);
/* NULL unless the command did not start, or the sandbox failed. */
const hutch_error *hutch_result_error(const hutch_result *result);
/* Every field, as `hutch run --json` prints them; or as --report does, without the output. */
char *hutch_result_json(const hutch_result *result);
char *hutch_result_report(const hutch_result *result);
void hutch_result_free(hutch_result *result);

#ifdef __cplusplus
}
#endif

#endif
