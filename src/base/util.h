/* Small things that every file needs: scope-bound clean-up, counting, comparing. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(text, first) __attribute__((format(printf, text, first)))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define UNUSED __attribute__((unused))

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* For open: a folder that is only a starting point for the *at calls, and need not be readable. */
#ifdef __APPLE__
#define O_FOLDER O_SEARCH
#else
#define O_FOLDER (O_PATH | O_DIRECTORY)
#endif

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* Clean-up keeps errno, so that `return -1` still carries its cause. */
static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void close_dir(DIR **dir)
{
    int saved = errno;
    if (*dir)
        closedir(*dir);
    errno = saved;
}

static inline void free_pointer(void *address)
{
    free(*(void **)address);
}

#define AUTO_CLOSE CLEANUP(close_fd)
#define AUTO_DIR CLEANUP(close_dir)
#define AUTO_FREE CLEANUP(free_pointer)

/* Moves a descriptor or pointer out of a variable that would clean it up. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

/* A launch compares thousands of names with tables, and most differ in their first letter. */
static inline bool same(const char *a, const char *b)
{
    return *a == *b && strcmp(a, b) == 0;
}

static inline bool is_one_of(const char *text, const char *const *table, size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (same(text, table[at]))
            return true;
    return false;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && same(text + length - tail, suffix);
}

/* For a call whose failure changes nothing that the caller could act on. */
static inline void best_effort(long result UNUSED)
{
}
