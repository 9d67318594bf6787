/* Moving changes to the host, or dropping them. The sandbox must not be running. */
#pragma once

#include "changes/changes.h"

typedef struct {
    unsigned allowed; /* the reasons to hold a change back that do not count, such as HELD_CODE */
    bool force;       /* also where the host has changed */
    bool restoring;   /* the files are the host's own, and get back their owners and attributes */
} ApplyOptions;

/*
 * Adjusts the choice: drops what is held back, and adds the new folders that the rest needs. The
 * error is "conflict" if the host has changed any of the rest. Nothing is written.
 */
int apply_check(Changes *changes, ApplyOptions choices, Error *err);
/*
 * After apply_check, with a FolderLock that began before the scan. The layers then hold only what
 * was not chosen. Before the host changes, the store `inverse` gets the changes that lead back; see
 * inverse.h. It may be -1 if nothing is chosen.
 */
int apply_chosen(Changes *changes, ApplyOptions choices, int inverse, Error *err);

/* Drops the chosen changes. Restoring a file in a deleted folder restores that folder too. */
int discard_chosen(Changes *changes, Error *err);
/* Works on a full disk, and when the workdir is gone. */
int discard_all(int store, Error *err);
/* The same for the workdir or the git folder alone. */
int discard_layers(int store, Error *err);
