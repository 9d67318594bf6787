/* Replacing a file in one step, so that a reader finds the old content or the new. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

typedef struct {
    const char *draft; /* the name under which it is written, which must not exist */
    mode_t mode;
    bool flush; /* the content reaches the disk before it gets its name */
} Replacement;

/* Both names are relative to `dir`. A failure returns -1 with errno set, and leaves no draft. */
int replace_at(int dir, const char *name, const Buf *content, Replacement how);
