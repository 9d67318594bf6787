/*
 * Keeping an apply from destroying commits in the host's repositories. It looks only at the names
 * in a git folder, and parses no object, since the sandbox may have written those.
 */
#pragma once

#include "changes/changes.h"

/*
 * Sets HELD_HISTORY on all changes in a git folder that the sandbox has deleted or damaged, as git
 * itself never would. After a repack it takes the deleted objects off the list instead, so that the
 * host keeps them until its own `git gc`.
 */
void history_hold(Changes *changes);

/*
 * For an undo. Unchooses the deletion of objects in a repository that was used after `since`, where
 * a new branch, stash or index may need them.
 */
void history_spare_objects(Changes *changes, Time since);
