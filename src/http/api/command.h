/* The body of a request to run a command, held under the server's policy. */
#pragma once

#include "http/call.h"
#include "sandbox/command.h"

/* The error is "ceiling" for what would widen the policy. `streams` is the field "stream". */
Command *command_from_call(HttpCall *call, bool *streams, Error *err);
