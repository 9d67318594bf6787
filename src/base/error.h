/*
 * A failure as data: a stable code, the cause, and the way out.
 *
 * A function that can fail takes an Error last and returns -1 (or NULL) once it has filled it in.
 * An Error owns no memory, so it can be copied and needs no clean-up.
 */
#pragma once

#include "base/util.h"

typedef struct hutch_error {
    char code[32];
    char message[1536];
    char fix[512];
    int errnum;
} Error;

void error_set(Error *err, int errnum, const char *code, const char *format, ...) PRINTF(4, 5);
void error_set_fix(Error *err, const char *format, ...) PRINTF(2, 3);
void error_add_context(Error *err, const char *format, ...) PRINTF(2, 3);
void error_set_code(Error *err, const char *code);

/* These are macros so that static analysis sees the -1. */
static inline int failure(void)
{
    return -1;
}

#define fail(err, code, ...) (error_set(err, 0, code, __VA_ARGS__), failure())

/* "cannot <what>: <errno's text>", with the code "system" or with one of the caller's. */
#define fail_errno(err, ...) (error_set(err, errno, "system", __VA_ARGS__), failure())
#define fail_errno_as(err, code, ...) (error_set(err, errno, code, __VA_ARGS__), failure())
#define fail_memory(err) fail(err, "no_memory", "out of memory")

/* Gives the pointer back, and fills in "out of memory" if it is NULL. */
static inline void *check_memory(void *pointer, Error *err)
{
    if (!pointer)
        fail_memory(err);
    return pointer;
}

/* Zeroed memory, or NULL with that error. */
static inline void *allocate(size_t size, Error *err)
{
    return check_memory(calloc(1, size), err);
}

/* Add to an Error that is already filled in: the way out, or "<context>: " before the cause. */
#define with_fix(err, ...) (error_set_fix(err, __VA_ARGS__), failure())
#define with_context(err, ...) (error_add_context(err, __VA_ARGS__), failure())

/* Hands a copy to a caller of the public API, who may have passed NULL. Returns -1. */
int error_export(const Error *err, Error **out);
void error_release(Error *exported);
