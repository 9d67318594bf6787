policy_sources = files(
  'access.c', 'api.c', 'arrange.c', 'beside.c', 'caller.c', 'credentials.c', 'dump.c',
  'entry.c', 'environment.c', 'explain.c', 'file.c', 'gpu.c', 'guard.c', 'held.c', 'held_commands.c', 'host.c', 'interpreter.c', 'look.c',
  'options.c', 'pattern.c', 'plan.c', 'policy.c', 'preload.c', 'quantity.c', 'resolve.c', 'restrict.c', 'rules.c', 'schema.c',
  'survey.c', 'system.c', 'variable.c', 'view.c', 'workdir.c')
policy_sources += is_darwin ? files('darwin/system.c') : files('etc.c', 'linux/system.c')
policy_sources += files('refusal.c', 'sensitive.c')
subdir('git')
subdir('image')
subdir('git/wrapper')
subdir('network')
subdir('profile')
subdir('secrets')
subdir('toolchain')
library_sources += policy_sources
