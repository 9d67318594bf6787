/*
 * The warm interpreter. It keeps one fork of itself waiting, which the init adopts as a command
 * with limits, streams and a Result of its own. It starts on first use, and again when it has died
 * or what it has loaded is out of date.
 */
#pragma once

#include "tools/changed/search.h"
#include "tools/python/turn.h"
#include "tools/run/watch.h"

typedef struct {
    Toolbox *toolbox;
    Turn turn;        /* for what follows */
    Process *process; /* NULL until it is needed */
    int control;
    int spare; /* the socket of the fork that was ordered last */
} Template;

typedef struct {
    const char *source;
    const Limits *limits;
    bool is_notebook;
    ChangeSearch *search; /* to begin while the fork gets ready; or NULL */

    int channel; /* out: its socket, for the caller to close */
    Buf *note;   /* gets what the model should know of the template's start */
} Script;

/* Destroy it also if this fails. -1 with errno set. */
int template_init(Template *template, Toolbox *toolbox);
void template_destroy(Template *template);

/* Makes a socket pair, and returns the end for inside. A send on ours never blocks for long. */
int python_socket(int *ours);
/* Waits briefly for a frame with a number in 64 bits, from 1 to INT32_MAX. Else returns -1. */
int python_expect_number(int socket, uint32_t type);

/* Starts the script, with the call's `stdin`, `cwd` and `env`. */
Process *template_run(Template *template, const ToolCall *call, Script *script, Error *err);
/* Has the next fork made. Call it once the reply has gone, so that the fork delays none of that. */
void template_refill(Template *template);
