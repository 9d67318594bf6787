/* A skill's name and file, and its folder on the host before that is copied in. */
#pragma once

#include "base/arena.h"
#include "tools/confined/confined.h"

#define SKILL_FILE "SKILL.md"

enum {
    SKILL_MAX_FILE = MIB,
    SKILL_MAX_NAME = 64,
    SKILL_MAX_ENTRIES = 10000,
    SKILL_MAX_SIZE = 256 * MIB,
    SKILL_MAX_DEPTH = 32,
};

typedef struct {
    const char *folder; /* with no link in it */
    const char *name;
} SkillSource;

/* Whether a skill, and so its folder, can have this name. */
int skill_check_name(const char *name, Error *err);
/* Has hutch-tools do skill_file_parse: a command may have written the file, even on the host. */
json_t *skill_file_read(Confined *parser, const Buf *content, const char *path, Error *err);

/* `path` is the folder, or its SKILL.md. The error is "skill". */
int skill_source_inspect(Arena *arena, const char *path, SkillSource *source, Error *err);
