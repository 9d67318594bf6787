# What only hutch-tools has. src/mcp/ defines that program, since it has the last of its parts.
confined_sources = []
library_sources += files('api.c', 'client.c', 'delegate.c', 'limits.c', 'reply.c', 'tool.c', 'toolbox.c')
subdir('changed')
subdir('confined')
subdir('files')
subdir('python')
subdir('run')
subdir('context')
