/* Where the caller's current folder lies in a workspace. */
#pragma once

#include "cli/cli.h"

typedef struct {
    const char *below; /* relative to the workdir; NULL if it is not in there, or on any failure */
    bool is_cow;
} Here;

Here here_in_workspace(const char *name, Arena *arena);
/* The one copy-on-write workspace whose workdir holds it; NULL if there is none, or several. */
const char *here_find_cow(Arena *arena);
