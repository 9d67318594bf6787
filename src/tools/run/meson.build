library_sources += files('clip.c', 'job.c', 'report.c', 'settings.c', 'shell.c',
                         'shown.c', 'watch.c')
confined_sources += files('render.c')
