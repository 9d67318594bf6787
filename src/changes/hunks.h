/* The body of a patch for one file. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Adds unified hunks for two texts that differ. */
int hunks_add_text(Buf *out, const Buf *before, const Buf *after, Error *err);
/* Adds one half of a "GIT binary patch": the whole content, deflated, in base 85. */
int hunks_add_binary(Buf *out, const Buf *content, Error *err);

/* The end of the line that starts at `line`, past its line feed if it has one. */
static inline const char *line_end(const char *line, const char *end)
{
    const char *feed = memchr(line, '\n', (size_t)(end - line));
    return feed ? feed + 1 : end;
}
