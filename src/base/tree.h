/* Making and removing trees of folders. These return -1 with errno set. */
#pragma once

#include <sys/types.h>

/* Makes a folder and its missing parents, all with this mode. One that exists is no failure. */
int tree_make(int dir, const char *path, mode_t mode);

/*
 * Removes an entry of `dir` with all that is beneath it, however deep or unreadable, in linear
 * time and with three descriptors. It follows no link, and stops at a mount point with EBUSY.
 * A missing entry is no failure.
 */
int tree_remove(int dir, const char *name);
