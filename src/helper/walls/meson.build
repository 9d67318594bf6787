common_sources += files('populate.c', 'seatbelt/fixed.c', 'seatbelt/profile.c')
init_sources += files('reaper.c')

if is_darwin
  init_sources += files('darwin/own_init.c', 'darwin/stages.c')
  subdir_done()
endif

common_sources += files('linux/stale.c')

# libseccomp is needed only here, so a launch neither loads it nor compiles anything.
filter_rules = executable('filter-rules', 'linux/filter_rules.c', include_directories: includes,
                          implicit_include_directories: false, native: true,
                          c_args: ['-D_GNU_SOURCE', '-fno-sanitize=all'],
                          override_options: ['b_sanitize=none'],
                          dependencies: dependency('libseccomp', version: '>=2.5', native: true))
init_sources += custom_target(output: 'filter_code.h', capture: true,
                              command: [filter_rules, host_machine.cpu_family()])
init_sources += files(
  'linux/filter.c',
  'linux/guards.c',
  'linux/held.c',
  'linux/identity.c',
  'linux/image_root.c',
  'linux/landlock.c',
  'linux/lockdown.c',
  'linux/loopback.c',
  'linux/mount_tree.c',
  'linux/namespaces.c',
  'linux/own_init.c',
  'linux/stage_bwrap.c',
  'linux/stage_grant.c',
  'linux/stage_in_place.c',
  'linux/stage_native.c',
  'linux/stage_probe.c',
  'linux/stage_repair.c',
  'linux/view.c',
  'linux/view_parts.c',
)
