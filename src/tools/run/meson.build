library_sources += files('changed.c', 'clip.c', 'job.c', 'report.c', 'shell.c', 'watch.c')
