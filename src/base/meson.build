common_sources += files('arena.c', 'buf.c', 'error.c', 'io.c', 'path.c', 'redact.c', 'text.c', 'vec.c')
library_sources += files('json.c', 'replace.c')
common_sources += files('random.c', 'tree.c')
common_sources += files('generated.c')
