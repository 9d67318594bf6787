command_sources += files('call.c', 'subcommands.c')
