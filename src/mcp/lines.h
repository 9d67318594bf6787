/* Cuts a stream into JSON-RPC messages, one on each line, in bounded memory. */
#pragma once

#include "mcp/rpc.h"
#include "tools/confined/confined.h"

/* A message's outermost level: enough to find the id of one that cannot be read whole. */
typedef struct {
    Buf text;
    size_t depth;
    size_t string_start;
    bool in_string;
    bool escaped;
} Outline;

typedef struct {
    /*
     * With a `problem`, whose code is "malformed", "too_large" or the parser's own failure, the
     * message is only its outline or NULL. `line` is its start, as it came. All three are borrowed.
     */
    void (*receive)(void *receiver, json_t *message, const Error *problem, const Buf *line);
    void *receiver;
    size_t limit;
    Confined *parser; /* for a stream that a sandbox or a server writes; else NULL */

    Buf line;
    bool too_large;
    Outline outline;
} Lines;

void lines_feed(Lines *lines, const char *data, size_t size);
/* The stream has ended, perhaps without a last line break. */
void lines_finish(Lines *lines);
/* Drops what is unfinished. It can be fed again. */
void lines_clear(Lines *lines);
