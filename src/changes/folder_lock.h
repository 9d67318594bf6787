/*
 * Applies to one folder take turns, also those of different users and state folders. The lock is a
 * flock on the folder itself, which leaves no file in it, and a shared one on each folder above.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

typedef VEC(int) FolderLock;

/* Locks the host's folders that a store has changes to. The error is "busy" after two minutes. */
int folder_lock_take(FolderLock *lock, int store, Error *err);
void folder_lock_release(FolderLock *lock);

#define AUTO_FOLDER_LOCK CLEANUP(folder_lock_release)
