/* A skill's folder on the host, before it is copied in. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum {
    SKILL_MAX_ENTRIES = 10000,
    SKILL_MAX_SIZE = 256 * MIB,
    SKILL_MAX_DEPTH = 32,
};

typedef struct {
    const char *folder; /* with no link in it */
    const char *name;
} SkillSource;

/* `path` is the folder, or its SKILL.md. The error is "skill". */
int skill_source_inspect(Arena *arena, const char *path, SkillSource *source, Error *err);
