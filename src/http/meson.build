serve_sources = files(
  'access.c', 'call.c', 'clients.c', 'dispatch.c', 'form.c', 'fresh.c', 'head.c', 'listen.c',
  'metrics.c', 'pool.c', 'problem.c', 'routes.c', 'served.c', 'server.c', 'site.c', 'token.c', 'tunnel.c',
  'variant.c')
serve_sources += custom_target('openapi.json.h', input: 'openapi.json', output: 'openapi.json.h',
                               command: ['sh', files('../tools/python/embed.sh'), '@INPUT@'],
                               capture: true)
subdir('api')
subdir('e2b')
subdir('mcp')
