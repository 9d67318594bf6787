/* --preload: the modules that a warm interpreter imports before it forks. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "policy/policy.h"

/* Adds them, one to a word. */
void preloads_add(Strings *argv, Arena *arena, const Policy *policy);
