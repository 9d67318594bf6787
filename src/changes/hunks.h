/* The body of a patch for one file. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define NO_LINE_FEED "\\ No newline at end of file\n"

/* Adds the hunk that adds ('+') or deletes ('-') all of a text, which is not empty. */
void hunks_add_whole(Buf *out, const Buf *text, char sign);
/* Adds one half of a "GIT binary patch": the whole content, deflated, in base 85. */
int hunks_add_binary(Buf *out, const Buf *content, Error *err);

/* The end of the line that starts at `line`, past its line feed if it has one. */
static inline const char *line_end(const char *line, const char *end)
{
    const char *feed = memchr(line, '\n', (size_t)(end - line));
    return feed ? feed + 1 : end;
}
