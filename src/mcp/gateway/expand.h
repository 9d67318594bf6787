/* References to variables in a server's configuration, which are filled in at its launch. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/* Refuses ${input:ID} and its like, which would reach the server as that very text. */
int config_check_references(const char *text, Error *err);
/* Fills in ${NAME}, ${NAME:-default} and ${env:NAME} from a list of NAME=VALUE. */
const char *config_expand(Arena *arena, const char *text, const Strings *environment, Error *err);
