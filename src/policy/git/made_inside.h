/*
 * Repositories that commands have made, such as a dependency's clone. Nothing is mounted on one and
 * its history is not kept, so that a later command can remove it. It becomes the user's as soon as
 * the host commits in it or changes its settings.
 */
#pragma once

#include "base/arena.h"

/* In the state folder: what is kept for each repository between sandboxes. */
#define REPOSITORY_STORES "history"
/* In such a store: an empty file, touched whenever a sandbox is done with the repository. */
#define MADE_INSIDE_MARK "made-inside"

/*
 * The name of a git folder's store, or NULL. It goes by inode and birth, so that it follows a
 * repository that is moved. `path` starts at `folder`, and may be "".
 */
const char *repository_store_name(Arena *arena, int folder, const char *path);

bool repository_is_made_inside(Arena *arena, const char *state, const char *gitdir);
