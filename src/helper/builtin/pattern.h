/*
 * Patterns for paths: `*`, `?` and `[a-z]` within a name, `{a,b}` anywhere, and `**` for any number
 * of folders. A path is matched one name at a time, so a walk enters only folders that can match.
 *
 * fnmatch has neither braces nor `**`, follows the locale, and promises no bound on its time.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum {
    PATTERN_MAX_LENGTH = 4096,
    PATTERN_MAX_PARTS = 1024, /* names, over all alternatives */
};

/* Start it as {0}. */
typedef struct {
    Arena arena;
    Strings parts; /* the names of each alternative, and then NULL */
} Pattern;

/* The parts that the next name may match. */
typedef struct {
    uint64_t bits[PATTERN_MAX_PARTS / 64];
} Places;

/* Returns -1 with errno set: E2BIG past a limit. */
int pattern_compile(Pattern *pattern, const char *text);
void pattern_free(Pattern *pattern);

#define AUTO_PATTERN CLEANUP(pattern_free)

Places pattern_start(const Pattern *pattern);
/* `passable` says whether `**` may stand for this name. */
Places pattern_step(const Pattern *pattern, const Places *from, const char *name, bool passable);
bool pattern_is_matched(const Pattern *pattern, const Places *places);
bool pattern_wants_more(const Pattern *pattern, const Places *places);

/* For a whole relative path. */
bool pattern_matches_path(const Pattern *pattern, const char *path);
