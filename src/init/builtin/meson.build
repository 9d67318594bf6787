init_sources += files('files.c', system / 'attributes.c', system / 'processes.c', 'table.c')
common_sources += files('draft.c', 'stream.c', 'transfer.c') # the host has the other end
init_sources += files('glob.c', 'page.c', 'send_folder.c')
common_sources += files('pattern.c') # the grep tool filters with it
init_sources += files('context.c', 'parcel.c')
