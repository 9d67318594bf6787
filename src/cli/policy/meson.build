command_sources += files('explain.c', 'profile.c', 'with_shell.c')
