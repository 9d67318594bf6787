/* Which backends a policy allows, strongest first, and when to try the next. */
#pragma once

#include "backend/backend.h"

/* Those of this operating system that confine, strongest first. Ends with NULL. */
extern const Backend *const ladder_backends[];

typedef enum {
    ISOLATION_REQUIRED,
    ISOLATION_PREFERRED,
    ISOLATION_OFF,
} Isolation;

/* The policy's own, else $HUTCH_ISOLATION's, else required. An unknown word is refused. */
int isolation_of(const Policy *policy, Isolation *isolation, Error *err);

typedef struct {
    const Backend *backends[6]; /* ends with NULL */
    size_t at;
    const Backend *left_out; /* too weak to be taken unless it is named; or NULL */
    Isolation isolation;
    Error strongest; /* why the first one failed */
    Error refusal;   /* the last one that could have run, but not with this policy; or empty */
} Ladder;

int ladder_begin(Ladder *ladder, const Policy *policy, Error *err);

static inline const Backend *ladder_backend(const Ladder *ladder)
{
    return ladder->backends[ladder->at];
}

/* After a failure: steps down and returns true, or makes the Error the one to report. */
bool ladder_descend(Ladder *ladder, Error *err);
/* One line on why it is not the strongest, in the arena; NULL if it is. */
const char *ladder_explain(const Ladder *ladder, Arena *arena);
