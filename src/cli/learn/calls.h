/* The system calls that tell what a command needs. */
#pragma once

#include <sys/types.h>

#include "cli/learn/usage.h"

/* Makes this process and its children stop for their tracer at each. -1 with errno set. */
int calls_load_filter(void);

/* At such a stop, with the filter's data. Returns whether the call's return must be seen too. */
bool calls_note(Usage *usage, pid_t thread, uint32_t data, const uint64_t arguments[6]);
void calls_note_return(Usage *usage, pid_t thread, int64_t value);
/* After an exec, for the interpreters that the kernel has opened by itself. */
void calls_note_program(Usage *usage, pid_t thread);
