/* Comparing many pairs of texts with one run of diff(1). */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum {
    MAX_COMPARISONS = 256
};

/* Two texts that differ. Neither is empty or holds a NUL. */
typedef struct {
    const Buf *before;
    const Buf *after;
    Buf *hunks; /* gets the unified hunks */
} Comparison;

/* Takes at least one pair, and at most MAX_COMPARISONS. */
int compare_texts(const Comparison *pairs, size_t count, Error *err);
