if is_darwin
  command_sources += files('darwin/refusal.c')
  subdir_done()
endif
command_sources += files(
  'activity.c', 'config.c', 'copies.c', 'files.c', 'git_folder.c', 'held.c', 'keep.c', 'main.c',
  'masks.c', 'quiet.c', 'rebase.c', 'search.c', 'watch.c',
  'history/committed.c', 'history/git.c', 'history/ledger.c', 'history/refs.c',
  'history/restore.c', 'history/snapshot.c', 'history/store.c')
