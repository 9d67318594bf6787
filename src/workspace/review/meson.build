if is_darwin
  library_sources += files('darwin/refusal.c')
  subdir_done()
endif
library_sources += files('api.c', 'applied.c', 'kept_run.c', 'review.c', 'undo.c', 'undo_store.c')
