/* A step that runs in a fork of hutch-image, because it enters a namespace or becomes another
 * program. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
    pid_t pid;
    int errors; /* a pipe, for its Error */
} Child;

/* It is killed if this process ends. It needs child_finish unless this fails. */
int child_start(Child *child, int (*step)(void *context, Error *err), void *context, Error *err);
/* Returns its status as a shell would give it, or -1 if the step has failed. */
int child_finish(Child *child, Error *err);
/* Both. */
int child_run(int (*step)(void *context, Error *err), void *context, Error *err);

/*
 * From now on, SIGINT, SIGTERM and SIGHUP go on to the child and make the work fail, so that its
 * draft is deleted. A second one ends the process at once.
 */
void interrupts_catch(void);
/* The error is "interrupted" if one has come. */
int interrupts_check(Error *err);
/* Ends the process by that signal, if there was one. */
void interrupts_deliver(void);
