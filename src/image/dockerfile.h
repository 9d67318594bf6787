#pragma once

#include "base/arena.h"
#include "base/vec.h"

/*
 * Adds the images that a Dockerfile's FROM lines name, each once. It leaves out "scratch", the
 * file's own stages, and whatever needs a variable or a transport: buildah deals with those.
 */
void dockerfile_bases(const char *text, Arena *arena, Strings *bases);
