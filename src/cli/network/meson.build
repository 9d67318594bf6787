command_sources += files('allow.c', 'subcommands.c')
