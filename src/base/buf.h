/*
 * A growing byte string, always followed by a NUL. Start it as {0}.
 *
 * When memory runs out, `failed` is set and later additions do nothing, so a caller
 * builds freely and checks once.
 */
#pragma once

#include <stdarg.h>

#include "base/util.h"

typedef struct {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} Buf;

void buf_add(Buf *buf, const void *data, size_t size);
void buf_puts(Buf *buf, const char *text);
void buf_putc(Buf *buf, char byte);
void buf_printf(Buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_vprintf(Buf *buf, const char *format, va_list args) PRINTF(2, 0);

/* Room for `size` more bytes, or NULL. Say how many were used with buf_resize. */
char *buf_room(Buf *buf, size_t size);
/* The new size must be within what the Buf holds or buf_room has promised. */
void buf_resize(Buf *buf, size_t size);
void buf_drop_front(Buf *buf, size_t size);

/* The content as a string; never NULL. */
const char *buf_text(const Buf *buf);
/* The content for the caller to free, or NULL if anything failed. Empties the Buf. */
char *buf_take(Buf *buf);
void buf_free(Buf *buf);

#define AUTO_BUF CLEANUP(buf_free)
