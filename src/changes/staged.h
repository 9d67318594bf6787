/*
 * Git's index is compared by what is staged in it. `git status` rewrites the file to note times and
 * inodes, on either side, and editors run that all day.
 */
#pragma once

#include "changes/entry.h"

/* `in_git` says that the path starts at a git folder. */
bool is_git_index(const char *path, mode_t mode, bool in_git);
/* A hash of what the open index has staged; 0 if that cannot be told, or `fd` is -1. */
uint64_t staged_hash(int fd);
