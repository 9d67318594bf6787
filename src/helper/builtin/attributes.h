/* What a file has besides its content and its mode. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/*
 * Gives a new file the owner, group, ACL and extended attributes of the one at `path`, as far as
 * it can. Returns whether it is sure to have them all, and no others.
 */
bool attributes_copy(const char *path, const struct stat *old, int file);
