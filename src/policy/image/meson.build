policy_sources += files('record.c')
