/*
 * The entries of a Result's `denied` that no relay reports: files, limits, and the network of a
 * sandbox without rules. The walls refuse these without a word to hutch, so they are worked out
 * when a command has ended:
 *
 *   complaint.c   finds the error messages in its last output
 *   files.c       holds the paths in them against the view
 *   limits.c      a full tmpfs, a nested sandbox, a 32-bit program
 *   hosts.c       names and ports, mostly from the packets that the init has seen
 */
#pragma once

#include "sandbox/process.h"

/* For a command that has ended. The Result has its status already. */
void denied_report(const Process *process, Result *result);
/* For one stretch of a long-lived command, if that has failed: goes by the Result's own output. */
void denied_report_stretch(const Process *process, Result *result);
