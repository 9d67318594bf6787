/*
 * The few functions of libgit2 that compare texts. The library and the dozen that it needs take
 * several launches' time to load, so it is opened with dlopen when the first patch needs it.
 */
#pragma once

#include <git2.h>

#include "base/error.h"

typedef struct {
    __typeof__(git_diff_buffers) *diff_buffers;
    __typeof__(git_error_last) *error_last;
} Libgit2;

/* It stays loaded. Any thread may call this. */
const Libgit2 *libgit2_load(Error *err);
