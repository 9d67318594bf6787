/*
 * What a `hutch run` gets once it has lasted: a store with a name and a log, and a thread that
 * serves the requests of `hutch allow` as a keeper would.
 */
#pragma once

#include "sandbox/sandbox.h"
#include "workspace/store.h"

typedef struct ListedRun ListedRun;

/* The Sandbox must outlive it. */
ListedRun *listed_run_new(Sandbox *sandbox, Error *err);
const Store *listed_run_store(const ListedRun *run);
/* Returns once no request is being served. These two take NULL. */
void listed_run_stop(ListedRun *run);
/* Also deletes the store. */
void listed_run_free(ListedRun *run);
