/* Finding the host's files that a path with `*`, `?` or `**` in it stands for. */
#pragma once

#include "policy/view.h"

bool path_has_wildcard(const char *path);
/* Adds the matches of an absolute pattern, but none beneath a folder that matches too. */
int pattern_find(View *view, const char *pattern, Strings *found, Error *err);
