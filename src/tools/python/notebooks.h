/* A workspace's notebooks by name. Many threads may use these at once. */
#pragma once

#include "tools/python/notebook.h"

#define DEFAULT_NOTEBOOK "default"

enum {
    NOTEBOOKS_MAX_COUNT = 32
};

/* What the python tool keeps between calls. */
struct Python {
    Template template;
    pthread_mutex_t lock;
    VEC(Notebook *) notebooks; /* the default one is the first */
};

/* Makes it at the first call, so that a workspace without one holds nothing for it. */
Python *python_of(Toolbox *toolbox, Error *err);

typedef enum {
    NOTEBOOK_EXISTING, /* else the error is "no_notebook" */
    NOTEBOOK_NEW,      /* else the error is "exists" */
    NOTEBOOK_ANY,
} NotebookWanted;

/* It stays valid until notebooks_give_back, also if it is removed. `settings` are for a new one. */
Notebook *notebooks_take(Python *python, const char *name, NotebookWanted wanted,
                         const json_t *settings, Error *err);
/* Takes one once more that the caller has. */
Notebook *notebooks_keep(Python *python, Notebook *notebook);
void notebooks_give_back(Python *python, Notebook *notebook);

/* Visits those that there are now, and holds no lock meanwhile. */
void notebooks_each(Python *python, void (*visit)(void *context, Notebook *notebook),
                    void *context);
