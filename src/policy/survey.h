/*
 * A bounded search near the top of the folders that a sandbox is shown, for nested repositories and
 * for files that usually hold credentials. Its cost does not grow with the size of a project.
 */
#pragma once

#include "policy/view.h"

/*
 * Searches the workdir, the repository around it and the folders of the user's rules. Fills in the
 * view's `repositories` and `secret_files`.
 */
void survey_project(View *view);
/* The same, less deeply, for the folders that are shown as toolchains. It finds no repositories. */
void survey_toolchains(View *view);
