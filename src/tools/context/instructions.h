/* The part of a prompt that tells a model about its workspace. */
#pragma once

#include "tools/context/context.h"

enum {
    TEMPLATE_MAX_SIZE = 256 * KIB
};

/*
 * For the keeper: the text of each placeholder that needs the Plan, and what context_of_facts
 * reads. `policy` is the stored one as it is now, with any hosts that were allowed since the start.
 */
json_t *context_facts(Sandbox *sandbox, const Policy *policy);

extern const char instructions_template[];

/* The error is "template" if it names an unknown placeholder. */
int instructions_check(const char *template, Error *err);
/* Fills in each {{placeholder}}. A NULL template is the default. It starts the workspace. */
int instructions_add(Buf *out, Sandbox *workspace, const char *template, Error *err);
