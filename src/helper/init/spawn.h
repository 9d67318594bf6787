/* Making a command's process. */
#pragma once

#include "helper/init/serve.h"

typedef struct {
    pid_t pid;
    uint64_t mark;
    int report; /* for spawn_read_report, or -1 */
    int master; /* of its pty, or -1 */
} Child;

/* Returns once the process exists. Whether its program started is known when it has ended. */
int spawn_command(const Exec *exec, const Service *service, Child *child, Error *err);
/* Fills in a failed start, or the true status of a command beneath a session leader. */
void spawn_read_report(int report, Outcome *outcome);
/* Whether a command of this sandbox has had this mark. */
bool mark_was_given(uint64_t mark);
