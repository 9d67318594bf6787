init_sources += files(
  'call.c',
  'cgroup.c',
  'network.c',
  'overlay.c',
  'serve.c',
  'spawn.c',
  'terminal.c',
  'watchdog.c',
)
subdir('builtin')
