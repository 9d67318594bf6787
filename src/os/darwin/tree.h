#pragma once

#include "os/tree.h"

/* Names a Mach service that only the sandbox's processes may look up. The string is not copied. */
void tree_know_badge(const char *name);
