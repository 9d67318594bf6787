command_sources += files('names.c')
# These go into hutch-image alone: see src/cli/image.
image_sources = files(
  'assembly.c',
  'build.c',
  'child.c',
  'collect.c',
  'decompress.c',
  'digest.c',
  'dockerfile.c',
  'export.c',
  'external.c',
  'import.c',
  'lower.c',
  'manifest.c',
  'owners.c',
  'pack.c',
  'pull.c',
  'store.c',
  'unpack.c',
  'worker.c',
)
