/* Folders that tools fill, and whose files nobody wants listed among a project's own. */
#pragma once

#include <stdbool.h>

/* Whether the folder `name` in `parent` holds installed packages, a cache or a build's output. */
bool is_generated_folder(int parent, const char *name);
/* The file that must be in such a folder of this name; "" if none need be; NULL if it is none. */
const char *generated_folder_proof(const char *name);
