/*
 * The frames between the keeper and template.py or notebook.py. Code inside can forge any of them,
 * so none decides more than that code could by itself.
 */
#pragma once

#include <stdint.h>

enum {
    /* On the template's socket. */
    PYTHON_READY = 1, /* from it, once: a line for each module that it could not preload */
    PYTHON_ORDER,     /* to it: fork a spare for the socket that comes along */

    /* On a spare's. While it comes to its verdict, the init adopts it and sends it its streams. */
    PYTHON_SPARE,   /* from it: its process id, in 64 bits */
    PYTHON_SCRIPT,  /* to it: a byte of flags, and the source */
    PYTHON_VERDICT, /* from it: the byte 1, or 0 if what it has loaded is out of date */

    /* On the same socket, once the spare has become a notebook. A script sends only results. */
    PYTHON_CELL,      /* to it: {"code", "count", "cwd", "env", "follows_interrupt"} */
    PYTHON_RESULT,    /* from it: a text for stdout, a NUL, and {"main", "data", "metadata"} */
    PYTHON_DONE,      /* from it: a CellEnd, after all of the cell's output */
    PYTHON_EXCEPTION, /* from it: a text for stderr, a NUL, and {"name", "value", "traceback"} */
    PYTHON_TAKEN,     /* to it, for each of those two: the output before it has been read */
    PYTHON_STARTED,   /* from it, once: it is ready for cells */

    /* Each of the first two comes with a socket, for a new fork. The rest is said on that. */
    PYTHON_CHECKPOINT, /* to a notebook: fork, and let the fork sleep */
    PYTHON_RESUME,     /* to that fork: fork again, and let the new one be the notebook */
    PYTHON_RESUMED,    /* from the new one, once it is adopted: what its next cell is to be told */
    PYTHON_FORKED,     /* from the notebook: how many threads it has, in 64 bits */
    PYTHON_DETACH,     /* to its fork: become the init's child, and send PYTHON_SPARE */

    PYTHON_BEGUN, /* from a notebook, for each cell: from now on SIGINT interrupts it */
};

enum {
    SCRIPT_CHECK_FIRST = 1 << 0,
    SCRIPT_KEEP_CHANNEL = 1 << 1,
};

typedef struct {
    uint64_t exit_code;
    uint64_t cpu_us;
    uint64_t peak_memory;
} CellEnd;
