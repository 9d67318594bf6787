/* Sizes, times and counts as people write them. All are above zero, and read alike in any locale.
 */
#pragma once

#include "base/error.h"

/* "512M", "512MB", "1.5GiB" or a number of bytes. Every unit is a power of 1024. */
int size_parse(const char *text, uint64_t *bytes, Error *err);
/* "30", "0.5", "250ms", "30s", "5m", "2h" or "1d". */
int time_parse(const char *text, uint64_t *microseconds, Error *err);
int count_parse(const char *text, uint64_t *count, Error *err);

typedef struct {
    char text[32];
} QuantityText;

/* In the largest unit that loses nothing, so that parsing gives the same number back. */
QuantityText size_text(uint64_t bytes);
QuantityText time_text(uint64_t microseconds);
