#include "cli/cli.h"

const Subcommand *const network_subcommands[] = {NULL};
