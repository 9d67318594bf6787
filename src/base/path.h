/* Paths as text. Nothing here looks at a file. "Clean" is absolute, with no ".", ".." or "//". */
#pragma once

#include "base/arena.h"

/* Whether a clean path is `folder` or lies beneath it. */
bool path_within(const char *path, const char *folder);
/* What follows `folder` in a path within it, without the slash; "" for the folder itself. */
const char *path_below(const char *path, const char *folder);
/* The last component. */
const char *path_name(const char *path);
/* Orders clean paths so that a folder is followed at once by everything beneath it. */
int path_compare(const char *a, const char *b);

/* `path` itself if it is absolute, `folder` if it is empty. */
const char *path_join(Arena *arena, const char *folder, const char *path);
/* The parent of "/" is "/". */
const char *path_parent(Arena *arena, const char *path);
/* Cleans an absolute path. ".." is taken by the letter, which is right only without links. */
const char *path_clean(Arena *arena, const char *path);
/* A path within `from`, at the same place within `to`. */
const char *path_move(Arena *arena, const char *path, const char *from, const char *to);
