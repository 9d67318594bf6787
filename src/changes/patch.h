/* Changes in the form that `git apply` takes. */
#pragma once

#include "changes/items.h"

enum {
    PATCH_NO_BINARY = 1 << 0, /* only says that binary files differ */
    /* The reader is the sandbox's agent, so show nothing of the host that it could not read. */
    PATCH_FOR_SANDBOX = 1 << 1,
};

typedef struct {
    size_t insertions;
    size_t deletions;
    bool binary;
    bool unread; /* too large, or not to be read */
} Tally;

/* Adds nothing for what git has no word for, such as an empty folder. `out` may be NULL. */
int patch_add(Buf *out, const Item *item, unsigned flags, Tally *tally, Error *err);

/* Adds a patch so that it is safe on a terminal, and so that nothing in it can hide. */
void patch_add_displayed(Buf *out, const Buf *patch, bool colour);
