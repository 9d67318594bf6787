command_main = files('main.c')
command_sources += files(
  'apparmor.c',
  'arguments.c',
  'dispatch.c',
  'doctor.c',
  'foreground.c',
  'help.c',
  'here.c',
  'hints.c',
  'print.c',
  'report.c',
  'run.c',
  'signals.c',
  'subcommands.c',
  'syntax.c',
)
foreach area : ['policy', 'workspace', 'agent', 'image', 'learn', 'serve', 'completion']
  subdir(area)
endforeach
