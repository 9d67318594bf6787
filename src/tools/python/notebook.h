/* An interpreter whose variables stay. It runs one cell at a time, and starts on first use. */
#pragma once

#include "tools/python/drain.h"
#include "tools/python/template.h"

#define VARIABLES_NOT_RESTORED                                                                     \
    "a restore brought back the files but not the variables, so this code ran in a new "           \
    "interpreter"

typedef struct {
    Template *template;
    char *name;
    json_t *settings; /* the `cwd` and `env` of each start; never changed */
    size_t users;     /* the table of notebooks counts them, under its lock */

    Turn whole; /* taken while a checkpoint's fork still counts as part of the interpreter */

    Turn turn; /* for what follows */
    int channel;
    Drain drain;          /* notebook_start and notebook_end end it */
    bool is_ready;        /* the interpreter has said that it has started */
    bool was_interrupted; /* its last cell was sent SIGINT */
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

/* Takes the turn, and ends the interpreter for that. */
int notebook_seize(Notebook *notebook, int cancel_fd, Error *err);
/* An interpreter's limits, from those of a cell. */
Limits notebook_limits(Limits limits);

/* The rest is for who has the turn. */

/* Starts an interpreter unless one runs. `limits` are those of the cell that needs it. */
int notebook_start(Notebook *notebook, const ToolCall *call, Limits limits, Error *err);
/* Takes an interpreter that is ready for cells, where it has none. */
void notebook_adopt(Notebook *notebook, Process *process, int channel, uint64_t execution_count);
/* Waits that long for the interpreter to end by itself, and then ends it. NULL if there is none. */
Result *notebook_end(Notebook *notebook, int patience_ms);
/* Adds to the `news`. */
void notebook_tell(Notebook *notebook, const char *text);
