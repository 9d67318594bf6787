if is_darwin
  library_sources += files('darwin/refusal.c')
  subdir_done()
endif
library_sources += files(
  'apply.c', 'builder.c', 'changes.c', 'clutter.c', 'collect.c', 'diagnose.c', 'discard.c',
  'display.c', 'entry.c', 'hold.c', 'hunks.c', 'items.c', 'journal.c', 'layers.c',
  'libgit2.c', 'loan.c',
  'overlays.c', 'patch.c', 'remainder.c', 'report.c', 'seen.c', 'snapshot.c', 'snapshot_files.c',
  'stack.c', 'staged.c', 'steps.c', 'watcher.c')
library_packages += ['zlib', 'libmd']
# Only its header: libgit2.c opens the library when it is needed.
cc.has_header('git2.h', required: true)
