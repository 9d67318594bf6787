command_sources += files('subcommands.c')
