/* The body of a request to run a command, held under the server's policy. */
#pragma once

#include "http/call.h"
#include "sandbox/command.h"

/* What the field "stream" asks for. */
typedef enum {
    STREAMING_OFF,
    STREAMING_TEXT,  /* output is in the lines of JSON */
    STREAMING_BYTES, /* it follows them as it is */
} Streaming;

/* Sets the variables of an object of strings. */
int command_take_env(Command *command, json_t *env, Error *err);
/*
 * The error is "ceiling" for what would widen the policy. `image` is NULL where none can be chosen;
 * else it gets the one that was, or NULL.
 */
Command *command_from_call(HttpCall *call, Streaming *streaming, const char **image, Error *err);
