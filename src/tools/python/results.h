/* Collecting what a script or a cell shows besides its output. Only hutch-tools parses it. */
#pragma once

#include "sandbox/capture.h"
#include "tools/run/report.h"
#include "tools/run/watch.h"
#include "wire/frame.h"

enum {
    RESULTS_MAX_COUNT = 1000,
    RESULTS_MAX_SIZE = 32 * MIB, /* of one call's, together */
    PYTHON_MAX_FRAME = 256 * MIB,
};

/* Start it as {toolbox, watch}, with `captures` if the text forms belong in the output. */
typedef struct {
    Toolbox *toolbox;
    Watch *watch;
    Capture *captures; /* stdout and stderr */
    Shown shown;
    size_t size;
    size_t dropped;
} Results;

void results_free(Results *results);

/* Takes a RESULT or EXCEPTION frame, streams it, and answers. False for any other frame. */
bool results_take(Results *results, const Frame *frame, int channel);
/* Warns if some were left out. */
void results_warn(const Results *results, Result *result);
