library_sources += files('net.c', 'supervisor.c')
subdir('relay')
