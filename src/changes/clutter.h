/* The changes that tools make as they run, which would bury those that a model has made. */
#pragma once

#include "changes/changes.h"

/*
 * Unchooses what is in installed packages and caches, and adds a line to `notes` that names
 * them. Only folders below `asked` count: the path that was chosen, or "" for the whole workdir.
 */
void clutter_leave_out(Changes *changes, const char *asked, Buf *notes);
