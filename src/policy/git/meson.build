policy_sources += files(
  'config.c', 'git.c', 'guard.c', 'identity.c', 'index.c', 'made_inside.c', 'merge.c',
  'object_id.c', 'repository.c', 'syntax.c',
)
