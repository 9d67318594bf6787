#include "cli/cli.h"

const Subcommand *const workspace_subcommands[] = {NULL};
