# One program holds every target, because linking each by itself would take longer than its run.
here = meson.current_source_dir()
sources = run_command('sh', '-c', 'cd "$0" && ls *.c', here, check: true).stdout().split()
stand_ins = run_command('sh', '-c', 'sed -n "s/^STAND_IN([^,]*, \\([a-z_]*\\).*/\\1/p" "$0"/*.c', here,
                        check: true).stdout().split()
wrapped = []
foreach name : stand_ins
  wrapped += '-Wl,--wrap=' + name
endforeach

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', sources, dependencies: internal_dep, link_args: ['-fsanitize=fuzzer', wrapped])
else
  # Never built; it gives the linter their flags.
  static_library('fuzz', sources, dependencies: internal_dep, build_by_default: false)
endif
