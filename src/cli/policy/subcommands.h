#pragma once

#include "cli/cli.h"

extern const Subcommand explain_subcommand;
extern const Subcommand schema_subcommand;
