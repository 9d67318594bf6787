/*
 * The variables of a workspace's notebooks at one moment. Each idle interpreter forks, and the init
 * adopts the fork as a command of its own, so it outlives the notebook. It sleeps, and at each
 * restore forks once more to become the notebook. checkpoint.py is the side inside.
 */
#pragma once

#include "os/tree.h"
#include "tools/tool.h"

typedef struct Checkpoint Checkpoint;

/*
 * Forks at most `room` interpreters. No cell starts in those until checkpoint_end, so the caller
 * can pause the sandbox with the files that go with the variables. NULL if none could be forked.
 */
Checkpoint *checkpoint_begin(Toolbox *toolbox, size_t room);
/* The adoption takes two more forks' time, so a thread sees to it once the sandbox goes on. */
void checkpoint_end(Checkpoint *checkpoint);
size_t checkpoint_count_forks(const Checkpoint *checkpoint);
/* Tells the forks to exit, and does not wait for that. It cannot be restored afterwards. */
void checkpoint_dismiss(Checkpoint *checkpoint);
/* Ends the forks. */
void checkpoint_free(Checkpoint *checkpoint);

/* Waits for the adoption. Returns how many of its forks still live, and adds their ids inside. */
size_t checkpoint_add_pids(const Checkpoint *checkpoint, Pids *out);
/* Ends every notebook's interpreter. Those that it has no fork for tell their next cell so. */
void checkpoint_restore(const Checkpoint *checkpoint);
