/*
 * Held paths: what programs on the host act on unasked. A command changes a private copy of such a
 * path, and the monitor (src/monitor/) keeps that change for review. A backend that cannot make
 * private copies leaves them read-only. Git's are found in git/guard.c, and the rest here.
 */
#pragma once

#include "policy/view.h"

/* A folder of this name in a held folder is for working trees, and is written directly. */
#define HELD_WORKTREES "worktrees"

/*
 * Holds a host path wherever a rule makes it writable. `flags` are a Mount's; MOUNT_IS_FOLDER
 * matters only for a path that does not exist yet.
 */
void view_hold(View *view, const Resolved *path, unsigned flags, const char *reason);

bool held_is_settings_name(const char *name);

/* Agents' and editors' settings, the scripts that they name, hutch's own files, and --hold. */
void held_add(View *view);

/*
 * Adds the words that may be paths in the commands of a settings file. It takes JSON, with or
 * without comments, and TOML alike, because it reads only strings and the keys before them.
 */
void held_find_commands(Arena *arena, const char *settings, Strings *words);
