command_sources += files(
  'agent.c', 'call.c', 'gateway.c', 'instructions.c', 'mcp.c', 'offload.c', 'skill.c')
