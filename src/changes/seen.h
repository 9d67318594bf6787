/*
 * The baseline: what the host had at each path that the sandbox has changed, to tell later whether
 * the host has changed it too.
 *
 * A path is noted once it turns up in a layer (seen_update.c). By then the host may have changed
 * it, so what is found counts only if it has been at that path, unchanged, since the layer was
 * mounted. The table belongs to the newest layer, and describes all of them.
 */
#pragma once

#include "changes/census.h"
#include "changes/layers.h"

enum {
    /* Read in older tables only: the layers hid this folder, but its content was not noted. */
    SEEN_COVERS = 1 << 0,
    /* Its ctime may move though its content does not, as when another name of it is applied. */
    SEEN_LINKED = 1 << 1,
    /* An apply has begun to replace it in more than one step. */
    SEEN_APPLYING = 1 << 2,
    /* It was git's index, and `size` is the hash of what was staged; see staged.h. */
    SEEN_STAGED = 1 << 3,
    /* `size` is the hash of its content. */
    SEEN_HASHED = 1 << 4,
    /* The layers hide what the host has beneath this path, and all that it had there is noted. */
    SEEN_LISTED = 1 << 5,
    /* It cannot be told whether the sandbox started from this. `since` is 0. */
    SEEN_DOUBT = 1 << 6,
    /* It was held back with a repository's history; see history.h. */
    SEEN_HISTORY = 1 << 7,
};

typedef struct {
    const char *path;
    unsigned flags;
    mode_t mode; /* 0 if the host had no such name */
    uint64_t inode;
    uint64_t size;
    Time modified;
    Time since; /* a file with a later ctime has changed, unless its hash says otherwise */
} Sighting;

typedef VEC(Sighting) Sightings;

typedef struct {
    Arena arena;
    Sightings sightings; /* in path_compare's order */
    bool dirty;

    /* When the newest layer was mounted. 0 if it is not in use, or the table has been damaged. */
    Time since;
    uint64_t top; /* the inode of the host's folder then; 0 if that is not known */
    Census census;

    bool in_git;    /* the host's folder is a git folder */
    bool unmounted; /* no overlay filled the layer, so no moved folder can have misled it */

    /* May be NULL. seen_update calls it before it lists a folder that the host has too. */
    void (*entering)(void *listener, const char *path);
    void *listener;
} Seen;

typedef enum {
    CONFLICT_NONE,
    CONFLICT_CHANGED,
    CONFLICT_CREATED,
    CONFLICT_DELETED,
} Conflict;

void seen_free(Seen *seen);

#define AUTO_SEEN CLEANUP(seen_free)

/* `holder` is a layer's. */
int seen_load(Seen *seen, int holder, Error *err);
int seen_save(Seen *seen, int holder, bool durable, Error *err);
/* Gives a new layer the table of the one that it lies on, or was made from. */
int seen_hand_on(int from, int to, Error *err);

/* Marks the layer as in use on the folder `top`. Its table must be complete. */
int seen_begin(int holder, Time since, const Facts *top, Error *err);
/* Once the table is complete again. */
int seen_end(int holder, Error *err);
bool seen_is_complete(int holder);

/* Notes the paths that are new in the layers, and forgets those that have left them. */
int seen_update(Seen *seen, const Layers *layers, int host, Error *err);

/* NULL unless this very path was noted. */
const Sighting *seen_find(const Seen *seen, const char *path);
/* After seen_update. A path that was not noted is one that the host did not have. */
Sighting seen_sighting(const Seen *seen, const char *path);
/* Adds these, in place of any at the same paths. Their paths must outlive the table. */
int seen_put(Seen *seen, const Sightings *sightings, Error *err);

Sighting sighting_of(const char *path, const Facts *facts, Time since);
/* Adds the hash of `name` in `folder`, if that is small enough and still as `facts` says. */
void sighting_add_hash(Sighting *sighting, bool in_git, int folder, const char *name,
                       const Facts *facts);
/* How the host has moved on. A folder that is still a folder has not. */
Conflict sighting_judge(const Sighting *sighting, int host, const Facts *now);
