library_sources += files('net.c')
subdir('relay')
