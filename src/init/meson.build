init_sources += files('main.c')
subdir('builtin')
