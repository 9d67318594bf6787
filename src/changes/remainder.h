/* The changes that stay when others are applied or discarded. */
#pragma once

#include "changes/changes.h"

/*
 * Makes one layer of the changes that are not chosen, or none, and has `changes->stack` name just
 * that. Nothing takes effect until the Stack is saved. The host must still be as it was scanned.
 */
int remainder_build(Changes *changes, bool applying, Error *err);
