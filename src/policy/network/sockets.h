/* The host's Unix sockets in the folders that a sandbox is shown. */
#pragma once

#include "policy/view.h"

/*
 * Where Landlock cannot refuse connections to them, hides those that are in use now and can be
 * found without a walk. Comes after the last rule.
 */
void sockets_guard(View *view);
