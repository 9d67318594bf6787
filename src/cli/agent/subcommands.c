#include "cli/cli.h"

const Subcommand *const agent_subcommands[] = {NULL};
