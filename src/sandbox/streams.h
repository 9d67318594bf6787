/*
 * Carrying a command's streams. They always go through pipes of ours, so nothing inside holds the
 * caller's file, pipe, socket or terminal, through which it could change a mode, open it anew the
 * other way round, or keep a reader waiting.
 */
#pragma once

#include <poll.h>

#include "sandbox/capture.h"
#include "sandbox/clipboard.h"

/* From a descriptor or from memory, into the command. */
typedef struct {
    int from; /* the caller's; -1 once it has ended, or if there is only `waiting` */
    int to;
    Buf waiting;
    size_t sent;

    bool is_terminal; /* `from` is one, and is read only while that disturbs nobody */
    bool is_raw;
    bool is_filtered;
    ClipboardFilter filter;
    int end_byte;        /* if `to` is a pty: what ends the input there. Else -1 */
    bool repeats_end;    /* that byte ends only one read, and is lost when a program sets modes */
    int suspend_byte;    /* or -1 */
    uint64_t suspend_us; /* when that was last typed */
    uint64_t paused_until_us;

    /* Input that the command does not read stays the caller's, as in `while read` loops. */
    int file;        /* `from` if it is a regular file, whose offset is put back at the end */
    bool is_peeking; /* `from` is a pipe: it is copied, and consumed once the copy has been read */
    size_t peeked;   /* copied and not yet consumed */
    size_t consumed;
    int our_end; /* the read end of the command's pipe, to see how much it has left */
} Inlet;

#define INLET_CLOSED                                                                               \
    ((Inlet){.from = -1, .to = -1, .end_byte = -1, .suspend_byte = -1, .file = -1, .our_end = -1})

/* What to poll for; also moves `deadline_us` forward if it has one. */
struct pollfd inlet_interest(const Inlet *inlet, uint64_t *deadline_us);
void inlet_pump(Inlet *inlet);
void inlet_close(Inlet *inlet);

enum {
    OUTLET_TAIL = 8 * KIB
};

/* From the command, to a descriptor or into a Capture. */
typedef struct {
    int from;
    int to; /* the caller's, or -1 */
    Buf waiting;
    size_t sent;
    Capture capture;
    bool is_filtered;
    ClipboardFilter filter;
    Buf tail; /* at least the last OUTLET_TAIL bytes of the output */
    /* How much more is the command's own, once it has ended; what follows is not waited for. */
    bool is_finishing;
    size_t left;
    int lost_errno; /* why `to` could not be written, unless its reader just went away */
    bool is_spent;  /* nothing more is read from `from` */
    bool is_shared; /* ...though somebody inside may still write to it */
} Outlet;

#define OUTLET_CLOSED ((Outlet){.from = -1, .to = -1, .is_spent = true})

struct pollfd outlet_interest(const Outlet *outlet);
/* Moves what can be moved. Returns how many new bytes came; if captured, they are in `scratch`. */
size_t outlet_pump(Outlet *outlet, char *scratch, size_t size);
/* The command has ended. */
void outlet_finish(Outlet *outlet);
bool outlet_is_done(const Outlet *outlet);
void outlet_close(Outlet *outlet);

/* A pipe that the command can also open by name, as /dev/stdin or /dev/stdout. */
int stream_pipe(int ends[2], int our_side);
