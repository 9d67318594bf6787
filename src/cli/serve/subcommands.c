#include "cli/cli.h"

const Subcommand *const serve_subcommands[] = {NULL};
