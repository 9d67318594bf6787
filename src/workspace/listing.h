/*
 * The name under which `hutch ls` shows the sandbox of a `hutch run` or `hutch mcp`. Its store is
 * an unnamed one, with a file that holds the name and that the owner keeps locked. So the name is
 * gone the moment that the owner is, however it ends.
 */
#pragma once

#include "workspace/store.h"

/* Both names start with the subcommand's. */
#define LISTED_RUN "run-"

/* Returns the descriptor that keeps it listed. */
int listing_add(const Store *store, const char *name, Error *err);
/* NULL unless it is listed now. */
const char *listing_name(const Store *store, Arena *arena);
/* Whether it was listed, and its owner is gone. */
bool listing_has_ended(const Store *store);
/* The store of a workspace, or else of a listed sandbox. The errors are store_open's. */
Store *listing_open(const char *name, Error *err);
/* Appends an entry of `hutch ls --json` for each. */
void listing_describe_all(json_t *list);
/* Deletes the stores of runs that were killed. `state` is as for store_open. */
void listing_sweep(const char *state);
