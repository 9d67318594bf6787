/*
 * Git's history survives a call. Commands write the real git folder, so that the host and other
 * sandboxes see each commit at once. Before a call the monitor takes a snapshot of the objects and
 * refs, and after it, puts back what is gone without git's doing.
 */
#pragma once

#include "monitor/state.h"

/* A larger file is not looked for in commits. */
#define HISTORY_MAX_FILE (16 * MIB)

int history_open(Monitor *monitor, Error *err);
/* Takes the snapshots. */
void history_remember(Monitor *monitor);
/*
 * Compares with them, restores, and notes which objects are new. The budget is for finding files
 * that were overwritten in a large repository.
 */
void history_check(Monitor *monitor, uint64_t budget_us);

/* Whether a commit that the host made before the call has this content at this path. */
bool history_has_content(Monitor *monitor, const char *path, const Content *content);
/*
 * The same, and whether git still has what the host's file would lose. Without content it is a
 * deletion, which the commit that is checked out must share.
 */
bool history_allows_change(Monitor *monitor, const char *path, const Content *content);
/* Ends the git that those two have started. */
void history_rest(Monitor *monitor);

/* Returns whether it could. */
bool store_mark_made_inside(Monitor *monitor, const char *gitdir);
/* Remembers, also for later sandboxes, a tree to check: one that the index of `folder` names and
 * that has no .git yet, or without a folder, one that lies too deep for the Plan. */
void gitlinks_remember(Monitor *monitor, const GitFolder *folder, const char *top);
