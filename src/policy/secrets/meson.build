policy_sources += files('names.c')
