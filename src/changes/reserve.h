/*
 * Room on the state folder's disk that a sandbox cannot fill. Applying or discarding a part of the
 * changes needs a little, just when the changes have filled the disk.
 */
#pragma once

#include "base/error.h"

/* Does nothing if the store has one, or has no room for it. */
void reserve_make(int store);
void reserve_release(int store);

static inline bool is_out_of_room(const Error *err)
{
    return err->errnum == ENOSPC || err->errnum == EDQUOT;
}
