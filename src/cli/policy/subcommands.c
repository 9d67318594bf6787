#include "cli/cli.h"

const Subcommand *const policy_subcommands[] = {NULL};
