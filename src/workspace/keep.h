/*
 * Keeping what a model made in an unnamed workspace, which would otherwise be deleted with its
 * owner. If it holds files it is given a name instead, by whoever would have deleted it: the owner,
 * the keeper of an owner that was killed, or a later sweep. It expires unless somebody starts it.
 */
#pragma once

#include <time.h>

#include "workspace/store.h"

enum {
    KEEP_DAYS = 7
};

/* Asks for that. `name` gets the name that it would be given. */
int keep_ask(const Store *store, char name[STORE_MAX_NAME + 1], Error *err);
/* In place of store_remove, for an unnamed workspace whose owner has ended. */
int keep_or_remove(const Store *store, Error *err);

/* When a kept workspace is due to be deleted; 0 for any other. */
time_t keep_expiry(const Store *store);
/* Makes a kept workspace an ordinary one. */
void keep_for_good(const Store *store);
/* Deletes those that are due. */
void keep_sweep(const char *state);
/* Adds a sentence that says where the files are, if there is a kept workspace of this name. */
void keep_describe(const char *name, Buf *out);
