command_sources += files('serve.c')
