library_sources += files('clip.c', 'job.c', 'report.c', 'shell.c', 'watch.c')
confined_sources += files('render.c')
