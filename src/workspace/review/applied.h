/*
 * What the user has lately applied to held paths. A sandbox that is running meanwhile cannot tell
 * who has made a new name, and would otherwise move it aside again.
 */
#pragma once

#include "changes/changes.h"

/* Call it before the chosen changes reach the host. */
void applied_note(const char *state, const Changes *changes);
/* Whether an apply of the last minute brought this open file's content to a file of this name. */
bool applied_lately(const char *state, const char *path, int file);
