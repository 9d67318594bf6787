policy_sources += files(
  'cache_table.c', 'caches.c', 'kind.c', 'known_hosts.c', 'mirror_text.c', 'mirrors.c', 'planted.c',
  'pnpm.c', 'pre_commit.c', 'python.c', 'search.c', 'show.c', 'store.c', 'toolchain.c', 'tools.c',
  'trust.c', 'variables.c')
policy_sources += files('../inspect.c')
