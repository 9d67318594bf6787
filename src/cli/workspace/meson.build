command_sources += files('cp.c', 'create.c', 'exec.c', 'jobs.c', 'ls.c', 'manage.c', 'ps.c',
                         'start.c', 'subcommands.c', 'table.c')
