/*
 * A stored layer belongs wholly to its user, so that it serves sandboxes with a single id too. For
 * subordinate ids a second layer lies on it, with copies of the files that are not root's.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

/* One record of a layer's list of owners. */
typedef struct {
    const char *path;
    uint32_t uid;
    uint32_t gid;
} Owner;

typedef VEC(Owner) Owners;

/* The paths point into `list`. Returns false if it is damaged. */
bool owners_parse(const Buf *list, Owners *out);
/* Makes that second layer in a layer's folder, unless it exists. It needs subids_enter. */
int owned_layer_make(int layer, Error *err);
