/* The inside of a Toolbox, for the built-in tools. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "tools/changed/tracker.h"
#include "tools/confined/confined.h"
#include "tools/python/turn.h"
#include "tools/toolbox.h"

typedef struct {
    const Tool *tool;
    void *state;
} AddedTool;

typedef struct Python Python;

struct Toolbox {
    Sandbox *sandbox;
    Jobs *jobs;
    VEC(AddedTool) tools;
    VEC(ToolSource) sources;
    bool follows_restore; /* the sandbox before this one was ended for a restore */

    Arena arena;
    const char *scratch;       /* a folder inside for the tools' own files; it may not exist */
    atomic_uint outputs_saved; /* numbers those files */
    atomic_uint commands_saved;
    const char *_Atomic shell;   /* NULL until it is known */
    Turn shell_turn;             /* held by a persistent call of shell */
    pthread_mutex_t change_lock; /* held by write and edit, so that no edit undoes another */

    pthread_mutex_t idle_lock; /* for these two */
    Confined idle[2];          /* hutch-tools processes that wait for the next call */
    size_t idle_count;

    pthread_mutex_t lock; /* for what follows */
    Tracker *tracker;     /* NULL until it is needed */
    Python *python;       /* the same */
    json_t *cursors;      /* how far the job tool has read each job's log, by its number */
};

extern const Tool shell_tool, python_tool, job_tool, notebook_tool;
extern const Tool read_tool, write_tool, edit_tool, glob_tool, grep_tool;

/* The value of a variable inside, or NULL. */
const char *toolbox_variable(const Toolbox *toolbox, const char *name);

/* What the python tool keeps between calls. */
void python_free(Python *python);
/* For shell: starts a job whose input stays open, and gives the reply that names it. */
json_t *job_start_reply(Toolbox *toolbox, Command *command, Error *err);
