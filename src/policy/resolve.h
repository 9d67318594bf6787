/* Following a host path link by link, and remembering the way. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"

enum {
    RESOLVE_MAX_LINKS = 40
};

typedef struct {
    const char *path; /* where the link is: clean, with no link above it */
    const char *text; /* what it says */
} Link;

typedef struct {
    const char *real; /* clean, with no link in the part that exists */
    int missing;      /* 0 if it exists, else the errno that stopped the walk */
    struct stat info;
    size_t link_count;
    Link links[RESOLVE_MAX_LINKS];
} Resolved;

/* Takes an absolute path, and returns whether it exists. `out` is filled in either way. */
bool resolve_path(Arena *arena, const char *path, Resolved *out);
/* The same for a path relative to `folder`, which is known to be clean and to have no link. */
bool resolve_below(Arena *arena, const char *folder, const char *path, Resolved *out);
