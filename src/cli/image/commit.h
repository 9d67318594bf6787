#pragma once

#include "image/assembly.h"

/* Stops the workspace, and returns the new image's record. */
json_t *image_commit(Assembly *assembly, const char *workspace, const char *name, Error *err);
