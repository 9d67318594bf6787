/* The init's side of sandbox/pause.h. */
#pragma once

#include "helper/init/serve.h"

/*
 * Answers the PAUSE that came on `channel`, and returns once the processes run again. The init does
 * nothing else meanwhile, so no command starts, and no stop is taken for a job's own.
 */
void pause_serve(int channel, const Service *service);
