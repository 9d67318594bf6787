/* Leaving installed packages and caches out of a diff, where they would bury the real edits. */
#pragma once

#include "changes/changes.h"

/*
 * Unchooses what is in installed packages and caches, and adds those folders to `names`. Only
 * folders below `asked` count: the path that was chosen, or "" for the whole workdir.
 */
void clutter_leave_out(Changes *changes, const char *asked, Buf *names);
