/* Moving changes to the host, or dropping them. The sandbox must not be running. */
#pragma once

#include "changes/changes.h"

typedef struct {
    bool git_config; /* also what would be held back */
    bool force;      /* also where the host has changed */
} ApplyOptions;

/*
 * Settles what is chosen: without what is held back, and with the folders that the rest needs.
 * `held` stays set on just those that were chosen and are held back. The error is "conflict" if
 * the host has changed any of the rest. Nothing is written.
 */
int apply_check(Changes *changes, ApplyOptions choices, Error *err);
/* After apply_check. The layers then hold only what was not chosen. */
int apply_chosen(Changes *changes, int store, Error *err);

/* Drops the chosen changes. A deleted folder comes back for the sake of what is chosen in it. */
int discard_chosen(Changes *changes, Error *err);
/* Needs no room on the disk, no scan and no workdir. */
int discard_all(int store, Error *err);
