/*
 * Strings that share one lifetime. Start it as {0}.
 *
 * When memory runs out, `failed` is set and the string functions give "", never NULL.
 * Whoever owns the Arena checks `failed` before acting on what was built.
 */
#pragma once

#include "base/util.h"

typedef struct {
    struct ArenaBlock *blocks;
    bool failed;
} Arena;

/* Zeroed and aligned for any type, or NULL. */
void *arena_alloc(Arena *arena, size_t size);
const char *arena_copy(Arena *arena, const char *text);
const char *arena_slice(Arena *arena, const char *text, size_t length);
const char *arena_printf(Arena *arena, const char *format, ...) PRINTF(2, 3);
void arena_free(Arena *arena);

#define AUTO_ARENA CLEANUP(arena_free)
