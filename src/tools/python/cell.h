/* Running one cell of a notebook. */
#pragma once

#include "tools/python/notebook.h"

/* Waits for the notebook's turn, runs the call's `code`, and gives the reply. */
json_t *cell_run(Notebook *notebook, const ToolCall *call, Error *err);
