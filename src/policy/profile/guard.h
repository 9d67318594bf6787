/* A sandbox that could write a profile would choose the walls of the next one. */
#pragma once

#include "policy/view.h"

/* Protects the user's profiles, whether or not this policy came from one. */
void profiles_guard(View *view);
