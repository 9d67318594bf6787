/* Answers as text in columns. Cells are made harmless for a terminal. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

typedef struct {
    Arena arena;
    Strings cells;
} Table;

void table_add(Table *table, const char *format, ...) PRINTF(2, 3);
/* `heads` are split by spaces. `add_row` adds a cell for each, from one item of `rows`. */
void table_show(Buf *out, const char *heads, const json_t *rows,
                void (*add_row)(Table *table, const json_t *row));

typedef struct {
    char text[32];
} TimeText;

/* The seconds since 1970 under that key, as local time; "-" if there are none. */
TimeText time_at(const json_t *object, const char *key, bool with_seconds);
