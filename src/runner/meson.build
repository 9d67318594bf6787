library_sources += files(
  'api.c',
  'ground.c',
  'language.c',
  'primer.c',
  'reply.c',
  'request.c',
  'runner.c',
  'work.c',
)
