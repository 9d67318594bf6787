/* Entries that lie in hutch's own folders on the host, for backends that do not make them. */
#pragma once

#include "base/error.h"
#include "wire/mount.h"

/* A folder that lasts as long as `scratch`: it lies in that, or on macOS has its name elsewhere. */
bool is_scratch_folder(const Mount *mount, const char *scratch);

/*
 * Makes, in each MOUNT_OURS folder, the links, files and mount points that lie directly in it,
 * whatever an earlier sandbox has left in their way. The scratch folders are made first;
 * `scratch` may be NULL.
 */
int populate(const Mounts *mounts, const char *scratch, Error *err);
/* One of those, at `path` in `folder`. Returns -1 with errno set. */
int populate_entry(int folder, const char *path, const Mount *mount);

/* The entry that holds the one at this index, or NULL. Pins and absent guards hold nothing. */
const Mount *mounts_holder_of_entry(const Mounts *mounts, size_t index);
