/* Running one command for the person at the command line: `hutch run` and `hutch exec`. */
#pragma once

#include "cli/cli.h"
#include "sandbox/process.h"

/* For the subcommand's list of flags. */
#define FOREGROUND_FLAGS                                                                           \
    {"cwd", "DIR", "start in this folder inside"},                                                 \
        {"json", NULL, "capture the output, and print the result as JSON"},                        \
    {                                                                                              \
        "report", "FILE", "write the result as JSON, and leave the streams alone"                  \
    }

typedef Process *(*Starter)(void *context, const Command *command, Error *err);

/*
 * Connects the command to our streams or terminal, starts it, forwards signals, and reports as
 * --json and --report ask, also when the start fails. Returns the exit status.
 */
int foreground_run(const Arguments *arguments, Command *command, Starter start, void *context);
/* Reports a refusal in the same ways. */
int foreground_refuse(const Arguments *arguments, const Error *err);
