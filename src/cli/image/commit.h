#pragma once

#include "image/assembly.h"

/* Pauses the workspace meanwhile, and returns the new image's record. */
json_t *image_commit(Assembly *assembly, const char *workspace, const char *name, Error *err);
