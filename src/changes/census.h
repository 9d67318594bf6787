/*
 * The census: a list of the names and folder inodes that the host's tree had when the overlay was
 * mounted. Timestamps cannot tell that afterwards, since a moved folder keeps its files' times and
 * a deleted file leaves none.
 *
 * The watcher thread takes it while the sandbox runs, breadth first and up to a limit. If the host
 * changes a path that it has not reached, apply reports a possible conflict.
 */
#pragma once

#include "base/vec.h"
#include "changes/entry.h"

typedef enum {
    CENSUS_NAME,   /* the path existed */
    CENSUS_LISTED, /* every name in this folder is known */
    CENSUS_FOLDER, /* the folder with this inode was at the path */
} CensusFact;

typedef struct {
    const char *path;
    Time parent_changed;
} CensusFolder;

/* Start it as {0}. A failure of any kind only leaves it with fewer facts. */
typedef struct {
    VEC(uint64_t) keys; /* a hash of each fact */
    size_t sorted;
    bool loaded;

    /* While it is taken. */
    Arena arena;
    VEC(CensusFolder) queue;
    size_t done;
    DIR *listing;
} Census;

void census_free(Census *census);

/* Goes on for about a millisecond. Returns whether there is more to do. */
bool census_continue(Census *census, int host, Time since);
/* `holder` is the folder of the mounted layer. */
void census_save(const Census *census, int holder);
void census_remove(int holder);

/* Reads the stored census on its first use, unless this one is being taken. */
bool census_has(Census *census, int holder, CensusFact fact, const char *path, uint64_t inode);
