/* The inside of a Process, shared by the files that start it and see it through. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "backend/cgroup/cgroup.h"
#include "os/waitset.h"
#include "sandbox/init_link.h"
#include "sandbox/process.h"
#include "sandbox/streams.h"
#include "sandbox/terminal.h"

struct hutch_process {
    InitLink link;
    Frame inbox;
    Started started;
    pid_t creator;
    Limits limits;
    Cgroup *cgroup;
    const char *program; /* these two are in the Profile's arena, for messages */
    const char *cwd;
    const char *log;   /* once its start is written there; else NULL */
    const char *words; /* see strays_note_words */
    Strings absent;    /* watched paths that did not exist at the start */

    Inlet inlet;
    Outlet outlets[3]; /* stdout, stderr, and a pty that stands in for stdin alone */
    size_t first_outlet;
    char *scratch; /* for output that nobody reads; on the stack, its pages would all be probed */
    Terminal terminal;
    WaitSet *waitset;
    pthread_mutex_t input_lock;
    int input;               /* for process_write, or -1 */
    atomic_bool is_mid_line; /* what that has written last did not end a line */

    uint64_t start_us;
    uint64_t output_us;  /* when output last moved */
    uint64_t give_up_us; /* when we stop believing that the init will end it; 0 for never */
    Cause asked;         /* the end that we asked for */
    atomic_bool is_cancelled;
    atomic_bool was_signalled;
    atomic_bool was_suspended;

    bool shows_warnings; /* false for the file operations whose Result nobody reads */
    bool has_slept;      /* the init has said ASLEEP */
    bool is_complete;
    bool has_ended; /* only output remains */
    bool is_lost;   /* the init never said how */
    uint64_t end_us;
    Outcome outcome;

    StopHandler on_stop;
    Epilogue epilogue;
    void *epilogue_context;
    Result *result;
};

/* NULL if memory runs out. */
Process *process_new(void);
/* Makes the pipes, and puts the command's ends in `exec`. */
int connect_streams(Process *process, const Command *command, Exec *exec, Error *err);
/* Takes the pty that the init has made. -1 with errno set. */
int connect_terminal(Process *process, const Command *command, const Exec *exec, int master);
/* Fills in the Result from the Outcome, the streams and what was watched. */
void outcome_record(Process *process);
