if is_darwin
  library_sources += files('darwin/refusal.c')
  subdir_done()
endif
library_sources += files(
  'apply.c', 'baseline.c', 'baseline_update.c', 'builder.c', 'caches.c', 'capture.c', 'census.c',
  'changes.c', 'choose.c', 'clutter.c', 'compare.c', 'copy_index.c',
  'diagnose.c', 'discard.c', 'display.c', 'entry.c', 'folder_lock.c',
  'history.c', 'hold.c', 'image_root.c', 'owned.c', 'inverse.c', 'items.c', 'journal.c', 'layers.c', 'links.c', 'overlays.c',
  'patch.c', 'remainder.c', 'report.c', 'snapshot.c', 'snapshot_files.c', 'stack.c', 'steps.c',
  'unlock.c', 'unpack.c', 'watcher.c')
library_packages += ['zlib', 'libmd']
