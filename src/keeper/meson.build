command_sources += files('core.c', 'keeper.c', 'launch.c', 'server.c', 'services.c', 'setup.c',
                         'steps.c')
command_sources += files('network.c')
command_sources += is_darwin ? files('darwin/changes.c') : files('changes.c', 'changes_tools.c')
command_sources += files('tools.c')
command_sources += files('agent.c')
