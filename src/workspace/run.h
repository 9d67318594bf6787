/* A fresh sandbox for one command: compile, open, start, and close when it ends. */
#pragma once

#include "sandbox/process.h"

Process *run_start(const Policy *policy, const Command *command, Error *err);
