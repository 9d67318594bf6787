/* References to variables in a server's configuration, which are filled in at its launch. */
#pragma once

#include "base/json.h"
#include "policy/plan.h"

/* Refuses ${input:ID} and its like, which would reach the server as that very text. */
int config_check_references(const char *text, Error *err);
/* Fills in ${NAME}, ${NAME:-default} and ${env:NAME} from a list of NAME=VALUE. */
const char *config_expand(Arena *arena, const char *text, const Strings *environment, Error *err);

/* Adds what a reference may name in this workspace. */
void config_add_variables(Arena *arena, const Plan *plan, Strings *environment);
/* The names that a remote server refers to. Each has the header that does, or null for the URL. */
json_t *config_list_variables(const json_t *server);
