init_sources += files(
  'call.c',
  'cgroup.c',
  'fair_clock.c',
  'fair_share.c',
  'idle.c',
  'oom.c',
  'proxy.c',
  'refused.c',
  'serve.c',
  'spawn.c',
  'strays.c',
  'terminal.c',
  'watchdog.c',
)
init_sources += files(system / 'user.c')
init_sources += files(is_darwin ? 'darwin/pause.c' : 'pause.c')
if not is_darwin
  init_sources += files('network.c', 'overlay.c')
endif
subdir('intercept')
