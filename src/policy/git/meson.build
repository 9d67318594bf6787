policy_sources += files('config.c', 'git.c', 'guard.c', 'identity.c', 'repository.c', 'syntax.c')
