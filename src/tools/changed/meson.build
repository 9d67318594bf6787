library_sources += files('folders.c', 'recent.c', 'search.c', 'tracker.c', system / 'notify.c')
