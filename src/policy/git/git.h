/* Making git work in the workdir without letting it plant anything that the host would run. */
#pragma once

#include "policy/view.h"

/* Shows the repository and the user's identity, and guards hooks and configuration. */
void git_add(View *view);
