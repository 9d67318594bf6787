/*
 * Making commands the OOM killer's first choice. A fork of the init is not dumpable, so it cannot
 * open its own oom_score_adj. The init raises its own around the fork instead, and the child
 * inherits that. All of this is best effort, and does nothing where there is no such file.
 */
#pragma once

/* Call it while the process is still dumpable. `proc` is a descriptor of /proc, or -1 for ours. */
void oom_prepare(int proc);
void oom_raise_score(void);
void oom_restore_score(void);
