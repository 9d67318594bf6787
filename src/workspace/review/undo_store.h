/*
 * What applies have replaced or deleted, in the state folder's "undo". It outlasts the workspaces.
 * Each apply has a folder there, which holds its inverse as a store holds changes.
 */
#pragma once

#include "changes/changes.h"
#include "workspace/store.h"

/* It is locked while it is open. */
typedef struct {
    Arena arena;
    int all;    /* the folder of all records */
    int folder; /* -1 if none is open */
    const char *id;
    Time time;
    const char *name; /* the workspace's */
    const char *workdir;
} UndoRecord;

#define UNDO_RECORD_INIT                                                                           \
    {                                                                                              \
        .all = -1, .folder = -1                                                                    \
    }
#define AUTO_UNDO_RECORD CLEANUP(undo_record_close)

/*
 * For an apply of the chosen changes, and deletes the records that have expired. With `may_resume`
 * it is the record of an interrupted apply of the same layers, if there is one.
 */
int undo_record_begin(UndoRecord *record, const Store *store, const char *workdir,
                      const Changes *changes, bool may_resume, Error *err);
/* After an apply that failed before it changed anything, this deletes the record. */
void undo_record_end(UndoRecord *record, bool is_complete);

/* A record must match each field that is not NULL. */
typedef struct {
    const char *state;
    const char *name;
    const char *workdir;
    const char *near; /* a folder in the workdir, or above it */
} UndoQuery;

/* Opens the newest that matches. The error is "no_undo" if there is none. */
int undo_record_find(UndoRecord *record, const UndoQuery *query, Error *err);
int undo_record_remove(UndoRecord *record, Error *err);
void undo_record_close(UndoRecord *record);
