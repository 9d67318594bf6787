command_sources += files('answer.c', 'cp.c', 'create.c', 'exec.c', 'operations.c', 'privileged.c',
                         'start.c', 'subcommands.c')
