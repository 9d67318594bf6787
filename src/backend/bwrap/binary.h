/* The host's bubblewrap. */
#pragma once

#include <limits.h>

#include "policy/plan.h"

typedef struct {
    char path[PATH_MAX];
    char version[48];
    bool has_size; /* --size and --perms, from 0.7 and 0.5 */
    bool has_perms;
    bool has_overlay; /* from 0.11, unless it is setuid */
} Bubblewrap;

/* Found and questioned once. It is refused if this Plan, which may be NULL, could write it. */
const Bubblewrap *bubblewrap_find(const Plan *plan, Error *err);

/* Runs it to its end, with hutch-init as descriptor BWRAP_PROGRAM_FD. Returns the wait status. */
int bubblewrap_try(const Bubblewrap *bwrap, const char *const *argv, Buf *output, Error *err);

enum {
    BWRAP_PROGRAM_FD = 4, /* after the lifeline */
    BWRAP_ARGUMENTS_FD,
    BWRAP_FIRST_FILE_FD,
};

#define BWRAP_PROGRAM "/proc/self/fd/4"

/* A descriptor for hutch-init, and one for some bytes. */
int open_init_program(Error *err);
int open_bytes(const char *data, size_t size, Error *err);
