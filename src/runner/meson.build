library_sources += files(
  'admission.c',
  'api.c',
  'compile_cache.c',
  'config.c',
  'executor.c',
  'job.c',
  'jupyter.c',
  'language.c',
  'many.c',
  'recipe.c',
  'reply.c',
  'request.c',
  'runner.c',
  'spares.c',
  'warmup.c',
  'work.c',
)
foreach name : ['jupyter.py', 'languages.json']
  library_sources += custom_target(name + '.h', input: name, output: name + '.h', capture: true,
                                   command: ['sh', files('../tools/python/embed.sh'), '@INPUT@'])
endforeach
