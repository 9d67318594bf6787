/* Running a command under ptrace(2), with no walls. */
#pragma once

#include "cli/learn/usage.h"

/*
 * Returns its status as a shell would. Whatever it leaves running ends with this process, since its
 * calls would fail without a tracer.
 */
int trace_command(const char *const *argv, bool stdout_to_stderr, Usage *usage, Error *err);
