#include "cli/network/allow.h"

const Subcommand *const network_subcommands[] = {&allow_subcommand, NULL};
