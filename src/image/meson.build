# These go into hutch-image alone: see src/cli/image.
image_sources = files('assembly.c', 'child.c', 'collect.c', 'decompress.c', 'digest.c', 'import.c', 'lower.c',
                      'manifest.c', 'pack.c', 'store.c', 'unpack.c', 'worker.c')
