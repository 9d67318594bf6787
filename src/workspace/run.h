/* A fresh sandbox for one command: compile, open, start, and close when it ends. */
#pragma once

#include "sandbox/process.h"
#include "workspace/store.h"

/* For a caller in the current folder, whose command may lead to a toolchain. */
Process *run_start(const Policy *policy, const Command *command, Error *err);
Process *run_start_in(const Policy *policy, const PlanContext *context, const Command *command,
                      Error *err);

/*
 * Gives such a command's sandbox a name for `hutch ls`, `allow` and `log`. With --ask it has one
 * from the start. It does nothing for any other Process.
 */
int run_list(Process *process, const Command *command, Error *err);
/* NULL unless it is listed, and still runs. */
const Store *run_store(const Process *process);
