/*
 * A bounded search near the top of the folders that a sandbox is shown, for nested repositories,
 * agents' settings and files that usually hold credentials. Its cost does not grow with the size of
 * a project.
 */
#pragma once

#include "policy/view.h"

/*
 * Searches the workdir, the repository around it and the folders of the user's rules. Fills in the
 * view's `repositories`, `secret_files` and `settings_folders`. The last has none that is in a
 * Python environment, a linked worktree or a submodule.
 * Adds each folder that it looks in to `searched`, unless that is NULL.
 */
void survey_project(View *view, Strings *searched);
/* The same, less deeply, for the folders that are shown as toolchains. It finds no repositories. */
void survey_toolchains(View *view);
