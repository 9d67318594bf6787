policy_sources += files('mask.c', 'names.c', 'objects.c', 'secrets.c', 'value.c')
