/* The changes that stay when others are applied or discarded. */
#pragma once

#include "changes/changes.h"

enum {
    REMAINDER_NO_ROOM = 1
};

/*
 * For one part. Makes one layer of the changes that are not chosen, or none, and has
 * `changes->stack` name just that. Nothing takes effect until the Stack is saved. The host must
 * still be as it was scanned. With REMAINDER_NO_ROOM the disk is full, the Stack is unchanged, and
 * remainder_trim will do.
 */
int remainder_build(Changes *changes, bool applying, Error *err);
/* Deletes the chosen changes from the layers. It needs no room, but is not one step. */
int remainder_trim(const Changes *changes, bool applying, Error *err);
