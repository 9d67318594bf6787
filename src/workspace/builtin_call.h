/*
 * The one way to run a built-in command of the init. Its data goes both ways by a socket, its exit
 * code is an errno, and its output is the path at which it failed.
 */
#pragma once

#include "sandbox/process.h"

/* Start it as BUILTIN_CALL. */
typedef struct {
    /* These may be set before the start. */
    const char *cwd;
    uint64_t timeout_us; /* takes the place of the policy's limits on processor time and memory */
    int cancel_fd;       /* for builtin_call_exchange */

    Process *process;
    int socket;
    char what[1024]; /* for "cannot <what>" */
} BuiltinCall;

#define BUILTIN_CALL ((BuiltinCall){.cancel_fd = -1, .socket = -1})

static inline void builtin_call_drop(BuiltinCall *builtin)
{
    hutch_process_free(TAKE(builtin->process));
    close_fd(&builtin->socket);
}

#define AUTO_BUILTIN_CALL CLEANUP(builtin_call_drop)

/* `argv` ends with NULL. */
int builtin_call_start(BuiltinCall *builtin, Sandbox *sandbox, const char *const *argv,
                       const char *verb, const char *path, Error *err);
/*
 * Closes the socket, waits, and reports the command's failure with the code "file", or "limit"
 * after its time-out. If it has none of its own, reports `our_errno` unless that is 0.
 */
int builtin_call_finish(BuiltinCall *builtin, int our_errno, Error *err);
/* Sends `input`, reads all that comes (EFBIG past `limit`), and finishes. Both Bufs may be NULL. */
int builtin_call_exchange(BuiltinCall *builtin, const Buf *input, Buf *out, size_t limit,
                          Error *err);
/* Start and exchange, without input. */
int builtin_call_run(Sandbox *sandbox, const char *const *argv, const char *verb, const char *path,
                     Buf *out, size_t limit, Error *err);
