policy_sources += files(
  'config.c', 'git.c', 'guard.c', 'identity.c', 'index.c', 'merge.c', 'repository.c', 'syntax.c',
)
