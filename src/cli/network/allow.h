/* hutch allow */
#pragma once

#include "cli/cli.h"

extern const Subcommand allow_subcommand;
