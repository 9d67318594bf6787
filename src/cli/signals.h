/* Passing the signals that `hutch` receives on to the command. */
#pragma once

#include "sandbox/process.h"

/* From now on they are kept until there is a process to pass them to. */
void signals_hold(void);
void signals_forward_to(Process *process);
/* Call it before the process is freed. They have their usual effect again. */
void signals_release(void);
