/*
 * Skills: folders with a SKILL.md, copied into skills/ under the name that the file gives.
 * One is described as {"name", "description", "path", "error"}. A command may have spoiled its
 * file since; then the description is null, and the error says why.
 */
#pragma once

#include "tools/context/context.h"

enum {
    SKILLS_MAX = 256
};

/* Sorted by name. */
json_t *skills_list(const Context *context, Error *err);
/* With the file's Markdown as "body". The error is "no_skill" if there is none of that name. */
json_t *skills_read(const Context *context, const char *name, Error *err);
/* Adds a description as one printable line, so that it cannot pass for other text around it. */
void skill_add_summary(Buf *out, const char *description);

/* Takes a host folder, or its SKILL.md. Without `replace`, a name that is taken is "exists". */
json_t *skills_add(const Context *context, const char *source, bool replace, Error *err);
int skills_remove(const Context *context, const char *name, Error *err);

/*
 * Adds each folder of --skill that has not been added since the workspace was made or reset.
 * A skill that has one's name already is kept, since to refuse would stop every start.
 */
int skills_seed(Sandbox *sandbox, const Store *store, const Policy *policy, Error *err);
