/*
 * Keeping hard links across a snapshot. A write to a file of a sealed layer copies just that one
 * name up, so the linked files are copied into the next writable layer beforehand, and linked
 * there.
 */
#pragma once

#include "changes/stack.h"

/* `sealed` and `holder` are those of two layers; the second has no files yet. It may do nothing. */
void links_copy_up(int sealed, int holder);
