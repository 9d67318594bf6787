/*
 * The owner's side of --ask. Questions are events of the log, and an answer is a rule of
 * `hutch allow`. So any number of askers can watch one sandbox, across its restarts.
 */
#pragma once

#include "hutch/network.h"
#include "workspace/store.h"

typedef struct hutch_asker Asker;

/* It has a Store of its own. The error is "usage" if the sandbox has no --ask. */
Asker *asker_new(const Store *store, Error *err);

typedef struct {
    char host[300]; /* HOST:PORT, in letters, digits and "-_.:[]" alone */
    int seconds_left;
} HostQuestion;

/* Gives each open question once, and does not wait. False if there is no further one now. */
bool asker_next(Asker *asker, HostQuestion *question);
int asker_answer(Asker *asker, const char *host, bool allows, Error *err);

static inline void asker_release(Asker **asker)
{
    hutch_asker_free(*asker);
}

#define AUTO_ASKER CLEANUP(asker_release)
