/* Entries that lie in hutch's own folders on the host, for backends that do not make them. */
#pragma once

#include "base/error.h"
#include "wire/mount.h"

/*
 * Makes, in each MOUNT_OURS folder, the links, files and mount points that lie directly in it,
 * whatever an earlier sandbox has left in their way. Those of the folders that lie in `scratch`,
 * which may be NULL, are made first.
 */
int populate(const Mounts *mounts, const char *scratch, Error *err);
/* One of those, at `path` in `folder`. Returns -1 with errno set. */
int populate_entry(int folder, const char *path, const Mount *mount);

/* The entry that holds the one at this index, or NULL. Pins and absent guards hold nothing. */
const Mount *mounts_holder_of_entry(const Mounts *mounts, size_t index);
