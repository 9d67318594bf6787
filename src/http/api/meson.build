serve_sources += files('about.c', 'body.c', 'operations.c', 'command.c', 'files.c', 'mcp.c', 'run.c',
                       'run_code.c', 'workspaces.c')
