/*
 * What the host had at each path that the sandbox has changed, to tell later whether the host has
 * changed it too.
 *
 * Nothing is looked at in advance. A path is noted once it turns up in a layer, together with the
 * time at which that layer was mounted: a host file whose ctime is later may have been edited
 * behind the sandbox's back. The table belongs to the newest layer, and describes all of them.
 */
#pragma once

#include "changes/layers.h"

enum {
    /* The layers hid all that the host has beneath this path; `since` stands for that too. */
    SEEN_COVERS = 1 << 0,
    /* It had other names, so applying one of those moves its ctime. */
    SEEN_LINKED = 1 << 1,
    /* An apply has begun to replace it in more than one step. */
    SEEN_APPLYING = 1 << 2,
    /* It was git's index, and `size` is the hash of what was staged; see staged.h. */
    SEEN_STAGED = 1 << 3,
};

typedef struct {
    const char *path;
    unsigned flags;
    mode_t mode; /* 0 if the host had no such name */
    uint64_t inode;
    uint64_t size;
    Time modified;
    Time since;
} Sighting;

typedef VEC(Sighting) Sightings;

typedef struct {
    Arena arena;
    Sightings sightings; /* in path_compare's order */
    Time since;          /* when the newest layer was mounted; 0 once all in it has been noted */
    bool dirty;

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
/* Sets `since` in the layer: now, or with 0 to say that the table is complete. */
int seen_set_since(int holder, Time since, Error *err);
bool seen_is_complete(int holder);

/* Notes the paths that are new in the layers, and forgets those that have left them. */
int seen_update(Seen *seen, const Layers *layers, int host, Error *err);

/* NULL unless this very path was noted. */
const Sighting *seen_find(const Seen *seen, const char *path);
/* The path's own, or else one that is made up from what the host has `now`. */
Sighting seen_sighting(const Seen *seen, const char *path, const Facts *now);
/* Whether `now` is a folder that came from elsewhere. The ctimes of its files do not show that. */
bool seen_was_moved_in(const Seen *seen, const char *path, const Facts *now);
/* Adds these, in place of any at the same paths. Their paths must outlive the table. */
int seen_put(Seen *seen, const Sightings *sightings, Error *err);

/* How the host has moved on. A folder that is still a folder has not. */
Conflict sighting_judge(const Sighting *sighting, const Facts *now);
