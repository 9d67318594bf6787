/* What masks.c keeps between two searches for credentials. */
#pragma once

#include "monitor/files.h"
#include "policy/secrets/scope.h"

struct inotify_event;

/* A masked copy or a hidden path, at one place inside. */
typedef struct {
    Mount mount;
    Mount *planned; /* the Plan's entry; NULL if it was covered later */
    char *content;  /* the mount's `source`, once that is not the Plan's */
    int renewals;
} Cover;

typedef VEC(Stamp) Stamps;

typedef struct {
    SecretScope scope;
    VEC(Cover) covers;
    size_t new_count;
    Stamps commands_own; /* files with credentials that commands have written */
    bool is_due;         /* the search must not wait */
    bool is_watched;     /* every change since the latest search brings an event */
    int open_calls;      /* whose commands somebody waits for */
    bool had_call;       /* one was open at some time since changes were last looked for */
    bool was_put_off;    /* so the latest look at the project is not the latest search */
    uint64_t searched_us;
} Masks;

static inline void masks_count_call(Masks *masks, int change)
{
    masks->open_calls += change;
    masks->had_call |= masks->open_calls > 0;
}
