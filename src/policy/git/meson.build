policy_sources += files(
  'config.c', 'git.c', 'guard.c', 'identity.c', 'index.c', 'made_inside.c', 'merge.c', 'repository.c', 'syntax.c',
)
