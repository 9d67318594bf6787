common_sources += files('frame.c', 'protocol.c', 'stream.c')
