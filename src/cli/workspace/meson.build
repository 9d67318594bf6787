command_sources += files('answer.c', 'cp.c', 'create.c', 'exec.c', 'operations.c', 'start.c', 'subcommands.c')
