/*
 * One direction of a connection. It takes from its source only what its sink has room for, so a
 * slow reader slows the writer and costs no memory here.
 */
#pragma once

#include "base/buf.h"

enum {
    MAX_PIPES = 16
};

typedef struct {
    int ends[2];
} Pipe;

/* Bytes move through a pipe without being copied. A Flow has one only while bytes are in it. */
typedef struct {
    Pipe spare;
    bool has_spare;
    size_t count;
} Pipes;

/* Start it as {0}. */
typedef struct {
    Buf first;    /* sent before anything from the source */
    Pipe pipe;    /* valid while `piped` is not 0 */
    size_t piped; /* bytes */
    bool limited; /* after `allowance` more bytes, the rest is dropped */
    uint64_t allowance;
} Flow;

typedef enum {
    FLOW_SOURCE_DRY,
    FLOW_SINK_FULL,
    FLOW_MOVED,
    FLOW_ENDED,
    FLOW_SOURCE_FAILED,
    FLOW_SINK_FAILED,
} FlowState;

/* Makes one move. Both sockets are non-blocking. */
FlowState flow_move(Flow *flow, Pipes *pipes, int source, int sink);
/* Sends `first` alone: FLOW_ENDED once it is gone. */
FlowState flow_send_first(Flow *flow, int sink);
void flow_free(Flow *flow, Pipes *pipes);
