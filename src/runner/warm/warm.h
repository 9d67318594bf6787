/*
 * Fresh sandboxes as forks of a warm interpreter, for many jobs with one Plan. It keeps a launcher
 * running, and replaces it when it dies or what it shows has changed. Any thread may use it.
 */
#pragma once

#include "runner/config.h"

/* The program that a launcher is, and can therefore stand in for. */
#define WARM_PROGRAM "python3"

typedef struct Warm Warm;

/* Starts the launcher if it can; warm_describe says. NULL only if memory runs out. */
Warm *warm_new(const JobConfig *config, Error *err);
/* Every Sandbox that it opened must have been closed. */
void warm_free(Warm *warm);

/*
 * An attached Sandbox that ends when it is closed. In it, `python3 SCRIPT` and `python3 -m MODULE`
 * need no new interpreter, unless the command has variables of its own. NULL means that the caller
 * should open one the usual way. `program` is the first that it will run.
 */
Sandbox *warm_open(Warm *warm, Lifetime lifetime, const char *program);

/* {"launch": "warm" or "cold", "note": why cold, or which preloads failed, or null, "starts": n} */
json_t *warm_describe(Warm *warm);
