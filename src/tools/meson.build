library_sources += files('reply.c', 'tool.c', 'toolbox.c')
