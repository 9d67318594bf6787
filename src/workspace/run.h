/* A fresh sandbox for one command: compile, open, start, and close when it ends. */
#pragma once

#include "sandbox/process.h"

/* For a caller in the current folder, whose command may lead to a toolchain. */
Process *run_start(const Policy *policy, const Command *command, Error *err);
Process *run_start_in(const Policy *policy, const PlanContext *context, const Command *command,
                      Error *err);
