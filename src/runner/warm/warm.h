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
 * should open one the usual way.
 */
Sandbox *warm_open(Warm *warm, SandboxKind kind);
/*
 * The same for a spare, which never starts a launcher: a job that came meanwhile would go cold,
 * where it would have waited for its own start.
 */
Sandbox *warm_open_ahead(Warm *warm, SandboxKind kind);
/* Whether a launcher is there for this kind, or is about to be. */
bool warm_serves(Warm *warm, SandboxKind kind);
/* Starts a launcher if there is none, and it is time to try. warm_open does that too. */
void warm_revive(Warm *warm);

/* {"launch": "warm" or "cold", "note": why cold, or which preloads failed, or null, "starts": n} */
json_t *warm_describe(Warm *warm);
