init_sources += files('table.c')
