/*
 * Completion in bash, zsh and fish. A shell's script knows nothing of hutch's options: it passes
 * the words up to the cursor to `hutch complete --`, which reads the tables. The answer's first
 * line is one of these:
 *
 *   words        only the candidates will do
 *   files        so will any path
 *   folders      so will the path of a folder
 *   command N    word N, counted from 1, starts another program's command line
 *
 * Each further line is a candidate, a tab and its description. They are not filtered, since shells
 * have their own ways to match. In a word like --net=h they stand for what follows the "=".
 */
#pragma once

#include "cli/cli.h"

extern const Subcommand completion_subcommand;
extern const Subcommand complete_subcommand;
