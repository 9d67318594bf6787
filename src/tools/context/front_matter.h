/* In hutch-tools: reading a SKILL.md, which is YAML between two lines of "---", and then Markdown.
 */
#pragma once

#include "tools/context/skill_source.h"

enum {
    SKILL_MAX_FRONT_MATTER = 16 * KIB
};

/*
 * Gives {"name", "description", "body"}; the name is null if the file has none. A failure has the
 * code "skill", and starts with `path` and a line.
 */
json_t *skill_file_parse(const char *data, size_t size, const char *path, Error *err);
