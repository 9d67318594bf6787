library_sources += files(
  'api.c',
  'config.c',
  'language.c',
  'warmup.c',
  'reply.c',
  'request.c',
  'runner.c',
  'work.c',
)
