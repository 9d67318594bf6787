/*
 * Which file each file of a copied layer was made from, and that file's ctime then. The next copy,
 * and a diff, can so tell that a file is unchanged without reading it. A file that is not in the
 * index is compared by content, so losing the index costs only time.
 */
#pragma once

#include "base/vec.h"
#include "changes/entry.h"

typedef struct {
    uint64_t copy; /* the two inodes */
    uint64_t original;
    Time changed;
} CopiedFile;

typedef VEC(CopiedFile) CopyIndex;

/* `holder` is the layer's folder. Both do nothing if they cannot. */
void copy_index_load(CopyIndex *index, int holder);
void copy_index_save(CopyIndex *index, int holder);

/* Whether `copy` was made from `original`, and that has not changed since. */
bool copy_index_has(const CopyIndex *index, const Facts *copy, const Facts *original);
/* Whether every later change to this open file will give it another ctime. Ask before reading it.
 */
bool ctime_can_be_trusted(int file, const Facts *facts);
