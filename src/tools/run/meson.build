library_sources += files('clip.c', 'job.c', 'redraw.c', 'render.c', 'report.c', 'settings.c', 'shell.c',
                         'shell_state.c', 'shown.c', 'watch.c')
library_sources += custom_target('shell_state.sh.h', input: 'shell_state.sh', output: 'shell_state.sh.h',
                                 command: ['sh', files('../python/embed.sh'), '@INPUT@'], capture: true)
