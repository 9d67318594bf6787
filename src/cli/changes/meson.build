command_sources += files('apply.c', 'diff.c', 'discard.c', 'fork.c', 'restore.c', 'snapshot.c',
                         'subcommands.c')
