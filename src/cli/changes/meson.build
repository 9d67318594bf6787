if is_darwin
  command_sources += files('darwin/refusal.c')
  subdir_done()
endif
command_sources += files('apply.c', 'diff.c', 'discard.c', 'fork.c', 'restore.c', 'snapshot.c',
                         'subcommands.c', 'target.c', 'undo.c')
