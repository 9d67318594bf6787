if is_darwin
  init_sources += files('darwin/intercept.c')
else
  init_sources += files('linux/folder.c', 'linux/held_file.c', 'linux/held_folder.c',
                        'linux/intercept.c', 'linux/request.c', 'linux/setid.c', 'linux/worker.c')
endif
