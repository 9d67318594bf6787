/*
 * Tools that a sandbox has brought into a project. A command that writes a go.mod must not get
 * Go's caches, with other projects' code in them, in a later run that has a network. So the monitor
 * leaves a mark in the state folder, for the writable folder and the tool.
 */
#pragma once

#include "base/arena.h"

/* `tools` are bits of Tool. */
void planted_mark(const char *state, const char *root, unsigned tools);
/* The path of this tool's mark for a folder above `file`, or NULL. */
const char *planted_find(Arena *arena, const char *state, const char *file, unsigned tool);
