#include "cli/policy/subcommands.h"

const Subcommand *const policy_subcommands[] = {&explain_subcommand, &schema_subcommand, NULL};
