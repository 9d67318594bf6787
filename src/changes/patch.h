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

typedef struct {
    Buf text; /* empty for what git does not track, such as an empty folder */
    Tally tally;
    /* The two texts, if they have to be compared. */
    Buf before;
    Buf after;
} Patch;

/* Makes the patches of a list's items many at a time, which is much faster than one by one. */
typedef struct {
    const Items *items;
    unsigned flags;
    bool (*skips)(const Change *change); /* what will not be asked for; may be NULL */
    const Item *first;
    VEC(Patch) made; /* for `first` and the items after it */
} Patcher;

/* Ask for the items in their order. The patch lasts until the next call. */
const Patch *patcher_get(Patcher *patcher, const Item *item, Error *err);
void patcher_free(Patcher *patcher);

#define AUTO_PATCHER CLEANUP(patcher_free)

/* Adds a patch so that it is safe on a terminal, and so that nothing in it can hide. */
void patch_add_displayed(Buf *out, const Buf *patch, bool colour);
