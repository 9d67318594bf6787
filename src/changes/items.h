/* The chosen changes as a person wants them listed: renames paired, and folders left implicit. */
#pragma once

#include "changes/changes.h"
#include "policy/git/object_id.h"

enum {
    ITEM_MAX_SIZE = 64 * MIB /* a larger file is not read for a patch */
};

typedef struct {
    const Change *change;
    const Changes *part;
    const Change *from; /* a deleted file with the same content, or NULL */
} Item;

typedef VEC(Item) Items;

/* Pairing reads the files that may be renames, so it is optional. */
int items_gather(const Changes *changes, bool pair_renames, Items *out, Error *err);

/* "added", "deleted", "modified", "renamed" or "type_changed". */
const char *item_status(const Item *item);

static inline const Change *item_origin(const Item *item)
{
    return item->from ? item->from : item->change;
}

/* Whether git would track it: a regular file or a symbolic link. */
static inline bool is_blob(const Facts *facts)
{
    return S_ISREG(facts->mode) || S_ISLNK(facts->mode);
}
