/* What a path that does not exist may have meant. */
#pragma once

#include "base/buf.h"

/* Adds a few paths that do exist, the likeliest first, with commas between them. */
void near_paths_add(Buf *out, const char *missing);
