/* Reading a subcommand's flags and words. */
#pragma once

#include "cli/cli.h"

/* Whether the subcommand takes this option as a flag. */
bool takes_option(const Subcommand *subcommand, OptionId id);

/*
 * `argv` starts after the subcommand's name. Returns 1 if help was asked for. After a failure the
 * subcommand's own flags are still known, so that it can be reported as they ask.
 */
int arguments_parse(const Subcommand *subcommand, char **argv, Arguments *arguments, Error *err);
void arguments_free(Arguments *arguments);
