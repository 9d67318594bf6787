/*
 * Paths and ports that `hutch allow` has added. They are kept in the record's section "grants", as
 * {"read": [...], "write": [...], "publish": [...]}. A path there has no link in it.
 */
#pragma once

#include <pthread.h>

#include "workspace/operation.h"

/* The OptionId for one of those three names. */
int grants_find_kind(const char *name, Error *err);
/* Adds them to a policy. A path that is gone, or that leads through a link now, is left out. */
int grants_add_to(const Store *store, Policy *policy, Error *err);
/* Makes the changes that the call's flags name. Returns how many those are. */
int grants_change(const OperationCall *call, Error *err);
/* Adds the section's lists that are not empty to an object. */
int grants_describe(const Store *store, json_t *object, Error *err);
/* Adds a line for each in such an object. */
void grants_show(const json_t *object, Buf *out);
/* The folders among them that commands can write. */
void grants_list_writable(const Store *store, Arena *arena, Strings *out);

/* In a keeper: what `hutch allow` does there is done one at a time. */
extern pthread_mutex_t grants_turn;
/* For a Sandbox that could not be widened: names the way to a new start. Returns -1. */
int grants_advise_restart(const Store *store, OptionId id, const char *value, Error *err);
