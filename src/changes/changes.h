/* How the sandbox's view differs from the host's folder. The cost follows what is in the layers. */
#pragma once

#include "changes/seen.h"
#include "changes/stack.h"

typedef struct {
    const char *path;
    Facts before; /* on the host, now */
    Facts after;  /* in the sandbox; only ever a file, a link, a folder or nothing */
    int layer;    /* where `after` is */
    Conflict conflict;
    bool unseen; /* `before` came here with a folder that the host has moved */
    bool in_git; /* at or beneath a .git */
    bool held;   /* git on the host would run code because of it */
    bool chosen;
} Change;

typedef struct {
    Arena arena;
    Stack stack;
    Layers layers;
    Seen seen;
    int host; /* -1 if there are no layers */

    /* In path_compare's order. All in an added or a deleted folder is listed too. */
    VEC(Change) list;
    Strings special; /* FIFOs and sockets in the sandbox, which count as missing */
    Strings touched; /* files that are in a layer to no effect */
} Changes;

#define CHANGES_INIT                                                                               \
    {                                                                                              \
        .stack = STACK_INIT, .host = -1                                                            \
    }
#define AUTO_CHANGES CLEANUP(changes_free)

/* Opens all but the list. */
int changes_open(Changes *changes, int store, Error *err);
/* Opens, and lists with everything chosen. It writes nothing, so the sandbox may be running. */
int changes_scan(Changes *changes, int store, Error *err);
/* Leaves it as CHANGES_INIT does. */
void changes_free(Changes *changes);

Change *changes_find(const Changes *changes, const char *path);

/*
 * Chooses only what is at or beneath these paths, unless there are none. They are absolute or start
 * at the workdir. If `strict`, one that neither the host nor the sandbox has is "no_change".
 */
int changes_choose(Changes *changes, const Strings *paths, bool strict, Error *err);
size_t changes_count_chosen(const Changes *changes);

/* What the host had at its path when the sandbox changed it. */
Sighting change_sighting(const Changes *changes, const Change *change);

/* As content_open, for one side of a change. */
int change_open_before(const Changes *changes, const Change *change);
int change_open_after(const Changes *changes, const Change *change);

/* "changed", "created" or "deleted"; NULL for none. */
const char *conflict_name(Conflict conflict);
