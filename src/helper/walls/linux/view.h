/* Building the file system that commands see, by placing a Plan's entries in order. */
#pragma once

#include "helper/walls/linux/view_parts.h"

/* Takes the Maker's BaseMounts, and makes the view our root. Returns the stock. */
int view_build(const Setup *setup, Maker maker, Error *err);
