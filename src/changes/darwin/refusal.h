/* Changes, snapshots and forks are built on the layers of an overlay, which macOS does not have. */
#pragma once

#include "base/error.h"

/* Returns -1. */
int refuse_changes(const char *what, Error *err);
