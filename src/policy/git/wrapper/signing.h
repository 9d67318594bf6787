/* Letting git sign through an agent whose socket the user has passed. No key is ever shown. */
#pragma once

#include "policy/git/config.h"

/* Adds to `settings`, which is git's system configuration inside, and fills in the view's `git`. */
void signing_add(View *view, const Config *user, const Config *local, Buf *settings);
