init_sources += files('files.c', 'glob.c', 'grep.c', 'page.c', 'bundle.c',
                      system / 'attributes.c', system / 'processes.c', 'table.c')
init_sources += files('envd.c')
init_sources += is_darwin ? [] : files('linux/envd.c', 'linux/watch.c')
common_sources += files('draft.c', 'transfer.c') # the host has the other end
common_sources += files('pattern.c') # the grep tool filters with it
