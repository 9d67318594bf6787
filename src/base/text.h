/* Turning arbitrary bytes into text that is safe for JSON, a terminal or a shell. */
#pragma once

#include "base/buf.h"

/* The length of the UTF-8 character that starts here, or 0 if there is no valid one. */
size_t utf8_length(const char *data, size_t size);
bool utf8_is_valid(const char *data, size_t size);
/* The code point of a character for which utf8_length gave this length. */
uint32_t utf8_decode(const char *data, size_t length);
/* How many bytes at the end are the start of a character whose rest has yet to come. */
size_t utf8_unfinished(const char *data, size_t size);

/* Adds the bytes as UTF-8, with U+FFFD for each one that is not part of a character. */
void text_add_clean(Buf *out, const char *data, size_t size);
/* Adds the text with control characters and invalid bytes written as \xNN. */
void text_add_printable(Buf *out, const char *text);
/* Adds the text as one word for a shell, quoted only where it must be. */
void text_add_quoted(Buf *out, const char *text);
/* Writes the text as printable into a fixed array, cutting out the middle if it is too long. */
void text_fit(char *out, size_t size, const char *text);

/*
 * Adds a file's content as UTF-8 without a byte-order mark, from UTF-8 or from UTF-16 of either
 * byte order. Returns false if it looks like UTF-16 and is damaged.
 */
bool text_add_decoded(Buf *out, const char *data, size_t size);

/* How many single-character edits turn one word into the other; for "did you mean". */
size_t text_distance(const char *a, const char *b);

void base64_add(Buf *out, const void *data, size_t size);
/* Returns false for anything but base64 and white space. */
bool base64_add_decoded(Buf *out, const char *text);
