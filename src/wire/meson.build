common_sources += files('frame.c', 'pack.c', 'protocol.c')
