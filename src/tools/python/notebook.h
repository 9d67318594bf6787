/* An interpreter whose variables stay. It runs one cell at a time, and starts on first use. */
#pragma once

#include "tools/python/template.h"

typedef struct {
    Template *template;
    char *name;
    json_t *settings; /* the `cwd` and `env` of each start; never changed */
    size_t users;     /* the table of notebooks counts them, under its lock */

    Turn turn; /* for what follows */
    int channel;
    bool is_ready; /* the interpreter has said that it has started */
    bool is_removed;
    Buf news; /* a warning for the next cell */

    /* Who has the turn may read these. Others, and all who change them, hold the lock. */
    pthread_mutex_t lock;
    Process *process; /* NULL until it is needed, and after it has ended */
    uint64_t execution_count;
} Notebook;

/* `settings` may be NULL. */
Notebook *notebook_new(Template *template, const char *name, const json_t *settings, Error *err);
void notebook_free(Notebook *notebook);

/* Ends the interpreter from any thread, and so the cell that has the turn. */
void notebook_cancel(Notebook *notebook);

/* The rest is for who has the turn. */

/* Starts an interpreter unless one runs. `limits` are those of the cell that needs it. */
int notebook_start(Notebook *notebook, const ToolCall *call, Limits limits, Error *err);
/* Waits that long for the interpreter to end by itself, and then ends it. NULL if there is none. */
Result *notebook_end(Notebook *notebook, int patience_ms);
/* Adds to the `news`. */
void notebook_tell(Notebook *notebook, const char *text);
