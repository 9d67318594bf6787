/* Reading a SKILL.md: YAML between two lines of "---", and then Markdown. */
#pragma once

#include "base/json.h"

#define SKILL_FILE "SKILL.md"

enum {
    SKILL_MAX_FILE = MIB,
    SKILL_MAX_FRONT_MATTER = 16 * KIB,
    SKILL_MAX_NAME = 64,
};

/*
 * Gives {"name", "description", "body"}; the name is null if the file has none. A failure has the
 * code "skill", and starts with `path` and a line.
 */
json_t *skill_file_parse(const char *data, size_t size, const char *path, Error *err);
/* Whether a skill, and so its folder, can have this name. */
int skill_check_name(const char *name, Error *err);
