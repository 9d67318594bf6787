#pragma once

#include "cli/cli.h"

extern const Subcommand profile_subcommand;
extern const Subcommand with_shell_subcommand;
