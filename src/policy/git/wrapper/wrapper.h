/* A script around git, for the sandboxes in which git alone would give a wrong result. */
#pragma once

#include "base/buf.h"
#include "policy/view.h"

/* Holds hutch's own scripts inside. A backend without mounts puts them in a private folder. */
#define SCRIPT_FOLDER "/run/hutch/bin"

/* After the last guard is known. Most sandboxes need no wrapper, and get none. */
void git_wrapper_add(View *view);

/* Adds `name=value` as a line of a shell script. */
void script_add_variable(Buf *script, const char *name, const char *value);
