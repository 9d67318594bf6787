common_sources += files('bundle.c', 'frame.c', 'protocol.c', 'stream.c')
library_sources += files('value.c')
