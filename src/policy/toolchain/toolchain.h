/* Finding the user's compilers and interpreters, without running any of them. */
#pragma once

#include "policy/view.h"

/*
 * Shows, read-only, the toolchains that PATH, the command and the environment lead to, and passes
 * on the variables that they need. A missing or odd piece is passed over: this cannot fail.
 */
void toolchains_add(View *view);
