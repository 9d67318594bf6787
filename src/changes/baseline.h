/*
 * The baseline: what the host had at each path that the sandbox has changed. Apply compares it with
 * the host's present file to find conflicts.
 *
 * A path is recorded only after it appears in a layer (baseline_update.c), and by then the host may
 * have changed it. So a file counts as the original only if it has been at that path, unchanged,
 * since the layer was mounted. The table is stored with the newest layer, and covers all layers.
 */
#pragma once

#include "changes/census.h"
#include "changes/layers.h"

enum {
    /* Set in stored tables only: the layers hid this folder, and its entries were not recorded. */
    ORIGINAL_COVERS = 1 << 0,
    /* It has other hard links, so its ctime can change while its content stays the same. */
    ORIGINAL_LINKED = 1 << 1,
    /* An apply has begun to replace it, by a removal and then a rename or mkdir. */
    ORIGINAL_APPLYING = 1 << 2,
    /* It was git's index, and `size` holds its staged_hash. */
    ORIGINAL_STAGED = 1 << 3,
    /* `size` is the hash of its content. */
    ORIGINAL_HASHED = 1 << 4,
    /* A whiteout or opaque folder hides the host's entries here, and all of them are recorded. */
    ORIGINAL_LISTED = 1 << 5,
    /* It is unknown whether the sandbox started from this file. `since` is 0. */
    ORIGINAL_DOUBT = 1 << 6,
    /* It was held back with a repository's history; see history.h. */
    ORIGINAL_HISTORY = 1 << 7,
};

typedef struct {
    const char *path;
    unsigned flags;
    mode_t mode; /* 0 if the host had no such name */
    uint64_t inode;
    uint64_t size;
    Time modified;
    Time since; /* a file with a later ctime has changed, unless its hash says otherwise */
} Original;

typedef VEC(Original) Originals;

typedef struct {
    Arena arena;
    Originals originals; /* in path_compare's order */
    bool dirty;

    /* When the newest layer was mounted. 0 if it is not in use, or the table has been damaged. */
    Time since;
    uint64_t top; /* the inode of the host's folder then; 0 if that is not known */
    Census census;

    bool in_git;    /* the host's folder is a git folder */
    bool unmounted; /* no overlay filled the layer, so no moved folder can have misled it */

    /* May be NULL. baseline_update calls it before it lists a folder that the host has too. */
    void (*entering)(void *listener, const char *path);
    void *listener;
} Baseline;

typedef enum {
    CONFLICT_NONE,
    CONFLICT_CHANGED,
    CONFLICT_CREATED,
    CONFLICT_DELETED,
} Conflict;

void baseline_free(Baseline *baseline);

#define AUTO_BASELINE CLEANUP(baseline_free)

/* `holder` is a layer's folder; see layers.h. */
int baseline_load(Baseline *baseline, int holder, Error *err);
int baseline_save(Baseline *baseline, int holder, bool durable, Error *err);
/* Gives a new layer the table of the layer below it, or of the one it was merged from. */
int baseline_inherit(int from, int to, Error *err);

/* Marks the layer as in use on the folder `top`. Its table must be complete. */
int baseline_begin(int holder, Time since, const Facts *top, Error *err);
/* Removes that mark. Call it once the table is complete again. */
int baseline_end(int holder, Error *err);
bool baseline_is_complete(int holder);

/* Notes the paths that are new in the layers, and forgets those that have left them. */
int baseline_update(Baseline *baseline, const Layers *layers, int host, Error *err);

/* NULL unless this very path was noted. */
const Original *baseline_find(const Baseline *baseline, const char *path);
/* After baseline_update. A path that was not noted is one that the host did not have. */
Original baseline_original(const Baseline *baseline, const char *path);
/* Adds these, in place of any at the same paths. Their paths must outlive the table. */
int baseline_put(Baseline *baseline, const Originals *originals, Error *err);

Original original_of(const char *path, const Facts *facts, Time since);
/* Adds the hash of `name` in `folder`, if that is small enough and still as `facts` says. */
void original_add_hash(Original *original, bool in_git, int folder, const char *name,
                       const Facts *facts);
/* Compares the host's present entry with the original. Two folders never conflict. */
Conflict original_conflict(const Original *original, int host, const Facts *now);

/*
 * Git's index is compared by what is staged in it, because `git status` rewrites the file on either
 * side just to refresh times and inodes. `in_git` says that the path starts at a git folder.
 */
bool is_git_index(const char *path, mode_t mode, bool in_git);
/* A hash of what the open index has staged; 0 if it cannot be parsed, or `fd` is -1. */
uint64_t staged_hash(int fd);
