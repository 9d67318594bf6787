/*
 * Mounts that take rights away inside one of the host's folders.
 *
 * The "stock" is a tmpfs that lies beneath the sandbox's root, where no path leads. It holds what
 * hidden paths are covered with, and the "shadows". The kernel refuses to rename or remove a name
 * that is a mount point anywhere in the namespace; so a pin is mounted in a shadow, a second copy
 * of the folder that holds it, and in the copy that commands see there is no boundary to give
 * EXDEV.
 *
 * These return -1 with errno set.
 */
#pragma once

#include "wire/mount.h"

/* A read-only tree to cover a folder or a file with. */
int cover_make(int stock, bool is_folder);
/*
 * Root in an image could open a file of mode 0, and would take the hidden one for empty. After this
 * the cover is the one device that anybody may make, on a mount where no device can be opened.
 */
int cover_prepare_for_root(int stock);
/* The same for a file with this entry's content. */
int file_cover_make(int stock, const Mount *file);

/* Makes the shadow of the entry with this index, which is mounted at `tree`. */
int shadow_make(int stock, size_t index, int tree);
/* Pins a path below that entry. */
int shadow_pin(int stock, size_t index, const char *path);
