library_sources += files(
  'api.c', 'copy.c', 'create.c', 'delivery.c', 'environment.c', 'builtin_call.c', 'files.c', 'handle.c',
  'job_archive.c', 'job_operations.c', 'jobs.c', 'keep.c', 'keyring.c', 'layout.c', 'link.c', 'liveness.c', 'manage.c',
  'api_changes.c', 'columns.c', 'operation.c', 'operations.c',
  'asker.c', 'grants.c', 'listed_run.c', 'listing.c', 'log.c',
  'network.c', 'processes.c', 'record.c', 'request.c', 'run.c', 'sources.c', 'store.c',
  'store_lock.c', 'store_remove.c')
subdir('review')
