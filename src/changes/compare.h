/* Comparing many pairs of texts with one run of diff(1). */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define NO_LINE_FEED "\\ No newline at end of file\n"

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

/* The end of the line that starts at `line`, past its line feed if it has one. */
static inline const char *line_end(const char *line, const char *end)
{
    const char *feed = memchr(line, '\n', (size_t)(end - line));
    return feed ? feed + 1 : end;
}
