library_sources += files('net.c', 'supervisor.c', 'secrets/placeholder.c', 'secrets/source.c',
                         'secrets/trust_files.c', 'secrets/vault.c')
subdir('relay')
