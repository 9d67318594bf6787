/* The configuration that git finds inside: who the user is and how they work, but no credentials.
 */
#pragma once

#include "policy/git/config.h"

/* `local` is the repository's own configuration, or NULL outside a repository. */
void identity_add(View *view, const Config *user, const Config *local);
