/*
 * The monitor: a process outside the walls that keeps a sandbox from turning the project against
 * its owner. It is a process of its own so that it still finishes when its owner is killed.
 *
 *     held.c, copies.c, config.c    held paths: new names, private copies, git's configuration
 *     git_folder.c, rebase.c        what no mount can cover in a git folder
 *     search.c                      repositories, and tools' files, that a command has made
 *     masks.c                       files of credentials that the host makes or changes
 *     history/                      commits and refs that a command has deleted
 *     keep.c                        the kept runs in which changes wait for review
 *     activity.c, watch.c           whether the sandbox can have done it, and when to look
 *     quiet.c                       when a call needs no look
 *
 * Whatever it reads may be planted, so it follows no link, and runs git only in a sandbox.
 */
#pragma once

#include "base/error.h"

/* Serves on the descriptors of wire/monitor.h. */
int monitor_main(Error *err);
