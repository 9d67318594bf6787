common_sources += files(
  'arena.c', 'buf.c', 'clock.c', 'error.c', 'generated.c', 'io.c', 'pack.c', 'path.c', 'random.c',
  'redact.c', 'text.c', 'tree.c', 'vec.c',
)
library_sources += files('json.c', 'json_writer.c', 'replace.c')
