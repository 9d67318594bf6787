/* Places in a tree that somebody else may have written: no link is followed. -1 with errno set. */
#pragma once

#include <stdbool.h>

/* An O_PATH descriptor. The last component may be a link, which is then what it stands for. */
int place_open(int folder, const char *path);
/*
 * The same, making what is missing. Anything of the wrong kind in the way is removed, so this is
 * only for folders of hutch's own.
 */
int place_make(int folder, const char *path, bool is_folder);
/* The folder that is to hold `path`, made likewise; `name` becomes the last component. */
int place_make_parent(int folder, const char *path, const char **name);
/* A new file in such a folder. */
int place_write(int folder, const char *name, const char *content);
