library_sources += files('client.c', 'limits.c', 'reply.c', 'tool.c', 'toolbox.c')
subdir('files')
subdir('python')
subdir('run')
