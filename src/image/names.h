/* The names in the store. Completion needs them too, so this file alone is also part of `hutch`. */
#pragma once

#include "policy/image/record.h"

/* Sorted. `state` is the state folder, which need not exist. */
int image_list_names(const char *state, Arena *arena, Strings *names, Error *err);
