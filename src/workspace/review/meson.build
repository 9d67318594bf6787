if is_darwin
  library_sources += files('darwin/refusal.c')
  subdir_done()
endif
library_sources += files('applied.c', 'apply.c', 'kept_run.c', 'pause.c', 'review.c',
                         'root_diff.c', 'snapshots.c', 'undo.c', 'undo_store.c')
