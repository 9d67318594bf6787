/* The interpreter whose variables stay. It runs one cell at a time, and starts on first use. */
#pragma once

#include "tools/python/template.h"

typedef struct {
    Template *template;
    Turn turn;        /* for what follows */
    Process *process; /* NULL until it is needed, and after it has ended */
    int channel;
} Notebook;

/* Destroy it also if this fails. -1 with errno set. */
int notebook_init(Notebook *notebook, Template *template);
void notebook_destroy(Notebook *notebook);

/* Runs the call's `code`, and gives the reply. */
json_t *notebook_run(Notebook *notebook, const ToolCall *call, Error *err);
