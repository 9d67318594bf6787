init_sources += files('files.c', 'processes.c', 'table.c')
common_sources += files('draft.c', 'stream.c', 'transfer.c') # the host has the other end
