/* What the python tool keeps between calls. */
#pragma once

#include "tools/parts.h"

/* Starts nothing yet. NULL if memory runs out. */
Python *python_new(Toolbox *toolbox);
void python_free(Python *python);
