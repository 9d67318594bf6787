/*
 * A fresh sandbox for one request. Unlike that of `hutch run`, its view depends on the policy
 * alone: not on the current folder, and not on the program, whose toolchain would be shown.
 */
#pragma once

#include "sandbox/process.h"

/* The sandbox ends with the process, and copy-on-write changes go with it. */
Process *fresh_start(const Policy *policy, const Command *command, Error *err);
/* Makes one and closes it, and gives the limits that its commands have. */
int fresh_check(const Policy *policy, Limits *limits, bool *has_mounts, Error *err);
