#include "cli/agent/call.h"

const Subcommand *const agent_subcommands[] = {&call_subcommand, NULL};
