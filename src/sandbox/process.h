/* One running command, as the host sees it. See hutch/core.h for the rules on threads. */
#pragma once

#include <poll.h>

#include "hutch/core.h"
#include "sandbox/command.h"
#include "sandbox/result.h"
#include "sandbox/sandbox.h"

typedef struct hutch_process Process;

/* The Process needs neither the Command nor an attached Sandbox afterwards. */
Process *process_start(Sandbox *sandbox, const Command *command, Error *err);
/* sandbox_open and process_start, overlapped. `*opened` is the caller's, also after a failure. */
Process *process_start_first(const SandboxConfig *config, const Command *command, Sandbox **opened,
                             Error *err);
/* Start, wait, free. NULL only if memory runs out. */
Result *sandbox_exec(Sandbox *sandbox, const Command *command);

/*
 * Reading, waiting, polling, signalling, cancelling and freeing are the public functions
 * hutch_process_*. These are the rest.
 */

enum {
    PROCESS_OTHERS = 2
};

/* hutch_process_read, which also polls the caller's descriptors, and returns once one is ready. */
ssize_t process_read_beside(Process *process, hutch_stream *stream, void *data, size_t size,
                            int timeout_ms, struct pollfd others[PROCESS_OTHERS]);
typedef enum {
    PROCESS_COMPLETE,
    PROCESS_ASLEEP, /* once at most, and only with a `fair_timeout_us` */
    PROCESS_CANCELLED,
} ProcessNews;

/* Waits for one of those. The last means that `cancel_fd`, which may be -1, is readable. */
ProcessNews process_await(Process *process, int cancel_fd);
/* Waits without end, frees the Process and hands over its Result. */
Result *process_finish(Process *process);
ssize_t process_write(Process *process, const void *data, size_t size, int timeout_ms, Error *err);
/* For a Command with a `window`. From any thread. */
int process_resize(Process *process, int columns, int rows, Error *err);
/* The command's id inside. */
int process_pid(const Process *process);
/* What is known to be amiss from the start. The Result's warnings begin with these. */
const json_t *process_warnings(const Process *process);
/* Comes before each stretch but the first, for history and held paths as they are by then. */
int process_begin_stretch(const Process *process, Error *err);
/* For one stretch of a long-lived command: the sandbox, warnings, and what was denied since. */
void process_report_since(const Process *process, uint64_t since_us, Result *result);
/* Adds what the relay behind this door has refused; nothing if that is -1. */
void result_add_network(Result *result, int relay, uint64_t since_us);
/* Writes its start to a log now, and its end later. */
void process_log_to(Process *process, const char *log, const Command *command);
/* Safe in a signal handler: the terminal has a new size, or we were stopped and go on. */
void process_terminal_changed(Process *process);

/* Whether the command has a pty, and so stops and goes on as a job does. */
bool process_has_terminal(const Process *process);

/* Called, with the terminal restored, when such a command stops. It goes on after the return. */
typedef void (*StopHandler)(bool was_typed);
void process_on_stop(Process *process, StopHandler handler);

/* Called once, after the command has ended and before anyone sees the Result. */
typedef void (*Epilogue)(void *context, Result *result);
void process_set_epilogue(Process *process, Epilogue epilogue, void *context);
/* NULL unless it has this Epilogue, and that has yet to be called. */
void *process_epilogue_context(const Process *process, Epilogue epilogue);

static inline void process_release(Process **process)
{
    hutch_process_free(*process);
}

#define AUTO_PROCESS CLEANUP(process_release)
