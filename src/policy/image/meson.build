policy_sources += files('image.c', 'record.c')
