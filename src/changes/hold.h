/*
 * Which changes to hold back: those that would make git on the host run the sandbox's code at its
 * next command. They appear in no `git status`, so nobody would review them.
 */
#pragma once

#include "changes/changes.h"

/* Whether git takes this name for ".git", and so refuses it in a patch. */
bool is_git_name(const char *name);

/*
 * Whether an entry is a repository's hooks or configuration, or leads git to others. `siblings`
 * holds it, `folder` is their folder's path, and `host_folder` is the host's side of that, or -1.
 */
bool git_runs_code_from(const char *folder, const Entry *entry, const Entries *siblings,
                        int host_folder);
/* The same by a list of paths, such as a configured hooks folder. `mode` is the entry's. */
bool hold_list_has(const Strings *held, const char *path, mode_t mode);

/* For a change at or beneath such a place; `listed` if it is one by the list. */
bool is_worth_holding(const Change *change, bool listed);
