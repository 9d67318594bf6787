#pragma once

#include "cli/cli.h"

extern const Subcommand call_subcommand;
