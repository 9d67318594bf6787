/* Running one of the init's built-in commands, with a socket to it for the data. */
#pragma once

#include "sandbox/process.h"

typedef struct {
    Process *process;
    int socket;
    char what[1024]; /* for "cannot <what>" */
} BuiltinCall;

static inline void builtin_call_drop(BuiltinCall *builtin)
{
    hutch_process_free(TAKE(builtin->process));
    close_fd(&builtin->socket);
}

#define AUTO_BUILTIN_CALL CLEANUP(builtin_call_drop)

/* `builtin` can be dropped whether this fails or not. `argv` ends with NULL. */
int builtin_call_start(BuiltinCall *builtin, Sandbox *sandbox, const char *const *argv,
                       const char *verb, const char *path, Error *err);
/*
 * Closes the socket, waits, and reports the command's failure with the code "file". If it has none
 * of its own, reports `our_errno` unless that is 0.
 */
int builtin_call_finish(BuiltinCall *builtin, int our_errno, Error *err);
/* Start, read all that it sends (EFBIG if that is over `limit`), finish. `out` may be NULL. */
int builtin_call_run(Sandbox *sandbox, const char *const *argv, const char *verb, const char *path,
                     Buf *out, size_t limit, Error *err);
