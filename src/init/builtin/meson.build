init_sources += files()
