command_sources += files('about.c', 'body.c', 'command.c', 'run.c', 'run_code.c')
