/* Running one of the init's built-in commands, with a socket to it for the data. */
#pragma once

#include "sandbox/process.h"

typedef struct {
    Process *process;
    int socket;
    char what[1024]; /* for "cannot <what>" */
} Errand;

static inline void errand_drop(Errand *errand)
{
    hutch_process_free(TAKE(errand->process));
    close_fd(&errand->socket);
}

#define AUTO_ERRAND CLEANUP(errand_drop)

/* `errand` can be dropped whether this fails or not. `argv` ends with NULL. */
int errand_start(Errand *errand, Sandbox *sandbox, const char *const *argv, const char *verb,
                 const char *path, Error *err);
/*
 * Closes the socket, waits, and reports the command's failure with the code "file". If it has none
 * of its own, reports `our_errno` unless that is 0.
 */
int errand_finish(Errand *errand, int our_errno, Error *err);
/* Start, read all that it sends (EFBIG if that is over `limit`), finish. `out` may be NULL. */
int errand_run(Sandbox *sandbox, const char *const *argv, const char *verb, const char *path,
               Buf *out, size_t limit, Error *err);
