library_sources += files('net.c')
