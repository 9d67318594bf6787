/* Places in a tree that somebody else may have written: no link is followed. -1 with errno set. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* An O_PATH descriptor. On Linux the last component may be a link, which it then stands for. */
int place_open(int folder, const char *path);
/*
 * The same, making what is missing. Anything of the wrong kind in the way is removed, so this is
 * only for folders of hutch's own.
 */
int place_make(int folder, const char *path, bool is_folder);
/* Makes one name, which must be new, without opening it. */
int place_create(int folder, const char *name, bool is_folder);
/* The folder that is to hold `path`, made likewise; `name` becomes the last component. */
int place_make_parent(int folder, const char *path, const char **name);
/*
 * A new file in such a folder. It is executable if it starts with #!. A name that is taken stays as
 * it is: two launches that share a lasting home write the same file at once.
 */
int place_write(int folder, const char *name, const char *content, size_t size);
/* The same for a symbolic link. */
int place_link(int folder, const char *name, const char *target);

/* Moves `path` past its first component, which is copied to `name`. Says whether more follows. */
bool place_next_name(const char **path, char name[NAME_MAX + 2]);
