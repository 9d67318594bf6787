command_sources += files(
  'agent.c', 'answer.c', 'keeper.c', 'launch.c', 'server.c', 'services.c', 'setup.c',
  'steps.c', 'tools.c')
command_sources += is_darwin ? files('darwin/changes.c') : files('changes.c', 'changes_tools.c',
                                                                 'checkpoints.c')
command_sources += custom_target('make_venv.py.h', input: 'make_venv.py', output: 'make_venv.py.h',
                                 command: ['sh', files('../tools/python/embed.sh'), '@INPUT@'],
                                 capture: true)
