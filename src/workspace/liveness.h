/*
 * Telling a keeper that is busy from one that is frozen. A request may take hours, so its silence
 * means nothing. A client that has heard nothing for a while therefore opens a second connection
 * and ends it at once. A keeper that runs closes its end too, whatever its other threads do.
 */
#pragma once

#include "sandbox/command.h"
#include "workspace/handle.h"

/* Start it with liveness_begin. */
typedef struct {
    const Handle *handle;
    int gap_ms;      /* between two checks */
    uint64_t due_us; /* when to call liveness_check, unless the keeper has spoken by then */
    int probe;       /* the second connection, or -1 */
    pid_t keeper;
    /* Checks are counted, and not seconds, since a paused machine pauses client and keeper alike.
     */
    int unanswered;
    int seen_stopped;
} Liveness;

Liveness liveness_begin(const Handle *handle);
/* The same, but it checks often enough to give up within the Handle's `patience_us`. */
Liveness liveness_begin_impatient(const Handle *handle);
/* For a client that connects only to run this command: it gives up within the time-out. */
void liveness_heed_timeout(Sandbox *workspace, const Command *command);
/* For whenever the keeper has sent or taken something. */
void liveness_heard(Liveness *liveness);
/* Does nothing before `due_us`. The error is "frozen". */
int liveness_check(Liveness *liveness, Error *err);
/* Waits until the socket is ready for `events`, for as long as the keeper lives. */
int liveness_wait(Liveness *liveness, int socket, short events, Error *err);
void liveness_end(Liveness *liveness);
