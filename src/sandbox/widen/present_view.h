/*
 * A command carries the view of the sandbox's start, and may be another process's. So once a path
 * has been added, the owner keeps the present view in a file beside the log. It is read only to
 * explain a failure.
 */
#pragma once

#include "sandbox/process.h"
#include "wire/mount.h"

/* These two take the log's path, and do nothing if that is NULL. */
void present_view_write(const char *log, const Mounts *mounts);
void present_view_remove(const char *log);
/* The view that this command has now. The strings are in the arena, or are the Process's. */
void present_view_read(const Process *process, Arena *arena, Mounts *out);
