#include "cli/agent/agent.h"
#include "cli/agent/call.h"

const Subcommand *const agent_subcommands[] = {
    &call_subcommand,
    &mcp_subcommand,
    &gateway_subcommand,
    &skill_subcommand,
    &offload_subcommand,
    &instructions_subcommand,
    NULL,
};
