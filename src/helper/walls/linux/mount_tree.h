/*
 * Mounts as descriptors. A tree is made detached, restricted while nobody can see it, and only then
 * attached. No path is resolved through a link. These return -1 with errno set.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "os/linux/syscalls.h"
#include "os/place.h"

enum {
    MOUNT_TREE_WRITABLE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    MOUNT_TREE_READ_ONLY = MOUNT_TREE_WRITABLE | MOUNT_ATTR_RDONLY,
};

/* A copy of what is at a place, with the mounts beneath it. */
int mount_tree_clone(int place);
/* A new file system. `options` holds names and values in turn, and ends with NULL. */
int mount_tree_create(const char *type, const char *const *options, unsigned attributes);
/* For the whole tree, or for its top alone. */
int mount_tree_restrict(int tree, uint64_t attributes, bool recursive);
int mount_tree_idmap(int tree, int user_namespace);
int mount_tree_attach(int tree, int place);
/* To a name in a folder that nobody else can write. */
int mount_tree_attach_at(int tree, int folder, const char *name);
/* Clones, restricts and attaches. */
int mount_tree_bind(int from, int place, uint64_t attributes);
