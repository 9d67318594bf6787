if is_darwin
  library_sources += files('darwin/refusal.c')
  subdir_done()
endif
library_sources += files(
  'apply.c', 'builder.c', 'census.c', 'changes.c', 'choose.c', 'clutter.c', 'collect.c',
  'compare.c', 'diagnose.c', 'discard.c', 'display.c', 'entry.c', 'folder_lock.c',
  'history.c', 'hold.c', 'hunks.c', 'inverse.c',
  'items.c', 'journal.c', 'layers.c', 'links.c', 'unlock.c', 'overlays.c', 'patch.c',
  'remainder.c', 'report.c', 'reserve.c', 'seen.c', 'seen_update.c', 'snapshot.c',
  'snapshot_files.c', 'stack.c', 'staged.c', 'steps.c', 'watcher.c')
library_packages += ['zlib', 'libmd']
