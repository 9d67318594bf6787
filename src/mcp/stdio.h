/* The Model Context Protocol on a pair of streams, with one message on each line. */
#pragma once

#include "mcp/session.h"

typedef struct {
    int input;
    int output; /* the caller ignores SIGPIPE */
    int stop;   /* the serving ends at once when this is readable; or -1 */
    void (*warn)(const Error *problem);
} StdioSetup;

/* Serves until the input ends or nobody reads the output. */
int stdio_serve(const SessionSetup *setup, const StdioSetup *streams, Error *err);
