policy_sources += files(
  'checkouts.c', 'config.c', 'git.c', 'guard.c', 'identity.c', 'index.c', 'repository.c', 'syntax.c',
)
