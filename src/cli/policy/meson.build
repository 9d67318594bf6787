command_sources += files('explain.c', 'schema.c', 'subcommands.c')
