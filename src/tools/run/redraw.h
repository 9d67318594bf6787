/* Output as a terminal would leave it: a redrawn line in its last state, and no escape sequences.
 */
#pragma once

#include "base/buf.h"

/* Whether it has a byte that redraw_add acts on. */
static inline bool redraw_is_needed(const Buf *output)
{
    const char *data = buf_text(output);
    return memchr(data, '\r', output->size) || memchr(data, '\033', output->size) ||
           memchr(data, '\b', output->size);
}

/* How many of the last bytes start a character or a control sequence, and do not end it. */
size_t redraw_unfinished(const char *data, size_t size);

/* Takes time in proportion to the size, and adds at most about twice as much. */
void redraw_add(Buf *out, const char *data, size_t size);
