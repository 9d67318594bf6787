policy_sources += files('mask.c', 'names.c', 'objects.c', 'scope.c', 'secrets.c', 'value.c')
