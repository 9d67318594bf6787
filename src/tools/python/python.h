/* What the python tool keeps between calls. */
#pragma once

#include "tools/parts.h"

void python_free(Python *python);
