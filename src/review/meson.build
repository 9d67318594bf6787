library_sources += files('api.c', 'kept_run.c', 'review.c')
