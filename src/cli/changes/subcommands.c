#include "cli/cli.h"

const Subcommand *const changes_subcommands[] = {NULL};
