/*
 * The root of a sandbox with an image. Two folders of the stock are layers of its overlay, so that
 * what hutch provides is never written to the upper layer, and is no part of a diff or a commit.
 *
 *   above the image   the generated files directly in /etc, which take the place of the image's
 *   below it          mount points and all other files, which show where the image has none
 */
#pragma once

#include "base/error.h"
#include "wire/mount.h"

/* Fills those two, before the overlay is made. These return -1 with errno set. */
int image_root_prepare(int stock, const Mounts *mounts);
/* Opens a mount point in the root, and makes it if a command has removed it. It follows no link. */
int image_root_open_point(int root, const char *path, bool is_folder);
/*
 * Takes that descriptor, or -1 with its errno. The Plan does not know what an image has there, so a
 * cover is adapted to it, and any other entry that does not fit is a failure.
 */
int image_root_fit(Mount *mount, int point, Error *err);
