init_main = files('main.c')
init_sources += files('stages.c')
subdir('walls')
subdir('init')
subdir('builtin')

# The warm launcher's half, which runner/warm builds into a library of its own.
warm_sources = files('warm/job.c', 'warm/launcher.c', 'warm/renew.c', 'warm/signals.c')
