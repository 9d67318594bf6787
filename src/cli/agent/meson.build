command_sources += files('call.c', 'subcommands.c')
command_sources += files('agent.c', 'gateway.c', 'instructions.c', 'mcp.c', 'offload.c', 'skill.c')
