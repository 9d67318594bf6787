command_sources += files('cp.c', 'create.c', 'exec.c', 'operations.c', 'start.c', 'subcommands.c')
