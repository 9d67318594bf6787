serve_sources += files('access.c', 'call.c', 'cells.c', 'commands.c', 'connect.c', 'create.c',
                       'errors.c', 'files.c', 'filesystem.c', 'lifecycle.c', 'list.c', 'live.c',
                       'port.c', 'process.c', 'routes.c', 'sandboxes.c', 'snapshots.c',
                       'watch.c')
