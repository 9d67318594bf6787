command_sources += files('services.c')
