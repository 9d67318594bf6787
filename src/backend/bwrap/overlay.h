/* A MOUNT_OVERLAY as bubblewrap mounts it, from 0.11 on. */
#pragma once

#include "base/error.h"
#include "wire/mount.h"

/* Adds its options to `words`. */
int bwrap_add_overlay(const Mount *overlay, Arena *arena, Strings *words, Error *err);

/*
 * Refuses an entry whose mount point an earlier sandbox has removed or replaced in the overlay's
 * layers. bubblewrap would make it anew, which would count as a change of the user's file. It would
 * also follow a link on the way, and before 0.12 even out of the sandbox.
 */
int bwrap_check_mount_point(const Mount *overlay, const Mount *entry, Error *err);
