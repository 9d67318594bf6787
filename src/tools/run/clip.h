/* Measuring text in characters, to cut it down to what a reply has room for. */
#pragma once

#include <stddef.h>

/* How many characters that is, if each invalid byte counts as one. It stops counting past `most`.
 */
size_t count_characters(const char *data, size_t size, size_t most);
/* How many bytes the first `count` characters take. */
size_t characters_size(const char *data, size_t size, size_t count);
/* Where the last `count` characters start. */
size_t tail_start(const char *data, size_t size, size_t count);
